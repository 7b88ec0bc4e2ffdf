/* Nearly every frame follows one simple rule, which needs only the stack and frame pointers, so
 * the walk runs on cached rules and tracks just those two. The rest go through the full CFI. When
 * one of them needs a register that the quick steps dropped, the walk starts again without them. */
#include "unwind/walk.h"

#include "unwind/expression.h"
#include "unwind/rule_cache.h"

/* A process's entry code may have no CFI; the dynamic loader's runs constructors from there. */
#define ENTRY_CODE_SIZE 96
#define LANDING_FRAME_REACH 16384

struct walk {
    struct unwind_target *target;
    struct unwind_registers registers;
    bool interrupted; /* the pc is not a return address */
    bool uses_cache;
    bool wants_dropped_register;
    uint64_t *frames;
    size_t depth;
    size_t capacity;
    enum unwind_end end;
};

static uint64_t frame_address(const struct walk *walk)
{
    return walk->registers.pc - !walk->interrupted;
}

/* How words are stored. The usual way has a copy of the loop in which this is constant. */
struct word_form {
    uint64_t size;
    bool is_swapped;
    uint64_t signature_bits;
};

static inline uint64_t load_word(const uint8_t *bytes, struct word_form form)
{
    uint64_t wide;
    uint32_t narrow;
    if (form.size == sizeof wide) {
        __builtin_memcpy(&wide, bytes, sizeof wide);
        return form.is_swapped ? __builtin_bswap64(wide) : wide;
    }
    __builtin_memcpy(&narrow, bytes, sizeof narrow);
    return form.is_swapped ? __builtin_bswap32(narrow) : narrow;
}

/* Takes steps for as long as the cache has them and they stay within the known stack. Returns
 * whether the stack is complete. */
static inline __attribute__((always_inline)) bool run_cached(struct walk *walk,
                                                             struct word_form form)
{
    const uint64_t word = form.size;
    const struct unwind_arch *arch = walk->target->arch;
    struct rule_cache *cache = walk->target->cache;
    const struct unwind_view stack = walk->target->stack;
    uint64_t *frame = walk->frames + walk->depth;
    uint64_t *const first = frame;
    uint64_t *const end = walk->frames + walk->capacity;
    /* Both pointers are kept as offsets into the known stack. */
    uint64_t sp = walk->registers.values[arch->sp] - stack.address;
    uint64_t fp = walk->registers.values[arch->fp] - stack.address;
    uint64_t after = frame_address(walk) + 1;
    if (stack.size < word)
        return false;
    const uint64_t last_slot = stack.size - word;

    while (frame < end) {
        struct frame_rule rule = rule_cache_get(cache, after - 1);
        uint64_t base = sp;
        if (UNLIKELY(rule.base != FRAME_FROM_SP)) {
            if (rule.base == FRAME_OUTERMOST) {
                *frame++ = after - 1;
                walk->depth = (size_t)(frame - walk->frames);
                return true;
            }
            if (rule.base != FRAME_FROM_FP || fp < sp)
                break;
            base = fp;
        }
        uint64_t return_slot = base + rule.return_slot * word;
        uint64_t cfa = return_slot + rule.cfa_above * word;
        if (UNLIKELY(return_slot > last_slot))
            break;
        if (rule.fp_slot) {
            uint64_t fp_slot = cfa - rule.fp_slot * word;
            if (UNLIKELY(fp_slot > last_slot))
                break;
            fp = load_word(stack.data + fp_slot, form) - stack.address;
        }
        *frame++ = after - 1;
        after = load_word(stack.data + return_slot, form) & ~form.signature_bits;
        sp = cfa;
    }
    if (frame > first) {
        walk->depth = (size_t)(frame - walk->frames);
        walk->interrupted = false;
        walk->registers.pc = after;
        walk->registers.known = 0;
        registers_set(&walk->registers, arch->sp, sp + stack.address);
        registers_set(&walk->registers, arch->fp, fp + stack.address);
    }
    return false;
}

static __attribute__((noinline)) bool take_cached_steps(struct walk *walk)
{
    const struct unwind_target *target = walk->target;
    struct word_form form = {target->arch->word_size,
                             target->arch->big_endian != HOST_IS_BIG_ENDIAN,
                             target->signature_bits};
    if (LIKELY(form.size == sizeof(void *) && !form.is_swapped && !form.signature_bits))
        return run_cached(walk, (struct word_form){sizeof(void *)});
    return run_cached(walk, form);
}

/* Returns the slot that a rule saves a register in, or 0 if it is no slot up to `most`. */
static unsigned slot_of(const struct cfi_rule *rule, int64_t word, int64_t most)
{
    bool fits = rule->kind == CFI_AT_OFFSET && rule->offset < 0 && rule->offset >= -most * word;
    return fits && rule->offset % word == 0 ? (unsigned)(-rule->offset / word) : 0;
}

static void cache_row(struct walk *walk, const struct fde *fde, const struct cfi_row *row)
{
    const struct unwind_arch *arch = walk->target->arch;
    const struct cfi_rule *cfa = &row->cfa;
    int64_t word = arch->word_size;
    unsigned cfa_above = slot_of(&row->registers[fde->return_column], word, FRAME_MAX_CFA_ABOVE);
    uint64_t return_slot = (uint64_t)(cfa->offset / word - cfa_above);
    unsigned fp_slot = slot_of(&row->registers[arch->fp], word, FRAME_MAX_FP_SLOT);
    if (fde->is_signal_frame || cfa->kind != CFI_REGISTER ||
        (cfa->number != arch->sp && cfa->number != arch->fp) || cfa->offset % word || !cfa_above ||
        return_slot > FRAME_MAX_RETURN_SLOT ||
        (!fp_slot && row->registers[arch->fp].kind != CFI_SAME_VALUE) ||
        row->registers[arch->sp].kind != CFI_SAME_VALUE)
        return;
    rule_cache_put(walk->target->cache, frame_address(walk),
                   (struct frame_rule){
                       .base = cfa->number == arch->sp ? FRAME_FROM_SP : FRAME_FROM_FP,
                       .cfa_above = cfa_above,
                       .fp_slot = fp_slot,
                       .return_slot = (uint32_t)return_slot,
                   });
}

/* `cfa` is NULL when the rule is the CFA's own. */
static bool apply_rule(struct walk *walk, const struct cfi_rule *rule, const uint64_t *cfa,
                       uint64_t *value)
{
    struct unwind_target *target = walk->target;
    const struct unwind_registers *registers = &walk->registers;
    if (rule->kind == CFI_REGISTER && registers_have(registers, rule->number)) {
        *value = registers->values[rule->number] + (uint64_t)rule->offset;
    } else if (cfa && (rule->kind == CFI_AT_OFFSET || rule->kind == CFI_IS_OFFSET)) {
        *value = *cfa + (uint64_t)rule->offset;
    } else if ((rule->kind != CFI_AT_EXPRESSION && rule->kind != CFI_IS_EXPRESSION) ||
               !expression_evaluate(target, registers, rule, cfa, value)) {
        walk->wants_dropped_register = true;
        return false;
    }
    return (rule->kind != CFI_AT_OFFSET && rule->kind != CFI_AT_EXPRESSION) ||
           unwind_read_word(target, *value, value);
}

/* In a function that realigns the stack, GCC describes the saved frame pointer relative to the
 * frame pointer itself, and keeps that rule after the epilogue has restored it. The restored one
 * no longer points into the frame. */
static bool fp_already_restored(const struct walk *walk, const struct fde *fde,
                                const struct cfi_row *row, uint64_t cfa)
{
    const struct unwind_arch *arch = walk->target->arch;
    uint64_t sp = walk->registers.values[arch->sp];
    return walk->interrupted && !fde->is_signal_frame && row->cfa.kind == CFI_REGISTER &&
           row->registers[arch->fp].kind == CFI_AT_EXPRESSION &&
           walk->registers.values[arch->fp] - sp >= cfa - sp;
}

static enum unwind_step apply_row(struct walk *walk, const struct fde *fde, struct cfi_row *row)
{
    const struct unwind_arch *arch = walk->target->arch;
    struct unwind_registers *current = &walk->registers;
    uint64_t cfa;
    if (!apply_rule(walk, &row->cfa, NULL, &cfa))
        return STEP_FAILED;
    if (fp_already_restored(walk, fde, row, cfa))
        row->registers[arch->fp].kind = CFI_SAME_VALUE;

    if (arch->link && walk->interrupted && row->registers[arch->link].kind == CFI_SAME_VALUE)
        row->registers[arch->link] = (struct cfi_rule){CFI_REGISTER, (uint8_t)arch->link};

    struct unwind_registers caller = *current;
    caller.known &= arch->preserved;
    registers_set(&caller, arch->sp, cfa);
    for (unsigned number = 0; number < UNWIND_REGISTERS; number++) {
        const struct cfi_rule *rule = &row->registers[number];
        uint64_t value;
        if (rule->kind == CFI_SAME_VALUE)
            continue;
        if (rule->kind != CFI_UNDEFINED && apply_rule(walk, rule, &cfa, &value))
            registers_set(&caller, number, value);
        else
            caller.known &= ~(1U << number);
    }
    if (!registers_have(&caller, fde->return_column) || !registers_have(&caller, arch->sp))
        return STEP_FAILED;
    caller.pc = caller.values[fde->return_column] & ~walk->target->signature_bits;
    if (caller.pc == current->pc && caller.values[arch->sp] == current->values[arch->sp])
        return STEP_FAILED;
    *current = caller;
    return fde->is_signal_frame ? STEP_SIGNAL : STEP_CALLER;
}

static bool finish(struct walk *walk, enum unwind_end end)
{
    walk->end = end;
    return false;
}

static bool reach_outermost(struct walk *walk)
{
    rule_cache_put(walk->target->cache, frame_address(walk),
                   (struct frame_rule){.base = FRAME_OUTERMOST});
    return finish(walk, UNWIND_COMPLETE);
}

static bool saves_all(const struct cfi_row *row, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        if (row->registers[__builtin_ctz(registers)].kind != CFI_AT_OFFSET)
            return false;
    return true;
}

/* The function that hands an exception to its handler, known by the registers that it saves, ends
 * by overwriting all that it has saved with values from further up. libgcc's keeps a description of
 * itself in its frame, where its CFA is followed by the true return address and a 0. This has just
 * stepped out of such a frame, and returns whether it found that. */
static bool recover_from_landing(struct walk *walk, uint64_t sp, uint64_t pc)
{
    struct unwind_target *target = walk->target;
    const uint64_t word = target->arch->word_size;
    uint64_t cfa = walk->registers.values[target->arch->sp];
    uint64_t original = 0;
    for (uint64_t at = cfa - sp < LANDING_FRAME_REACH ? sp : cfa; at + 3 * word < cfa; at += word) {
        uint64_t value;
        uint64_t address;
        if (!unwind_read_word(target, at, &value) || value != cfa ||
            !unwind_read_word(target, at + word, &address) ||
            !unwind_read_word(target, at + 2 * word, &value) || value)
            continue;
        address &= ~target->signature_bits;
        if (address == walk->registers.pc)
            return true;
        if (address != pc && target->arch->is_return_address(target, address, &value))
            original = address;
    }
    if (original) {
        walk->registers.pc = original;
        walk->registers.known = 1U << target->arch->sp;
    }
    return original;
}

static enum unwind_step step_with_cfi(struct walk *walk, const struct fde *fde, struct cfi_row *row)
{
    const struct unwind_arch *arch = walk->target->arch;
    bool lands_exceptions = !fde->is_signal_frame && saves_all(row, arch->exception_data);
    if (!lands_exceptions)
        cache_row(walk, fde, row);
    uint64_t sp = walk->registers.values[arch->sp];
    uint64_t pc = walk->registers.pc;
    enum unwind_step step = apply_row(walk, fde, row);
    uint64_t callee;
    if (lands_exceptions && step == STEP_CALLER && !recover_from_landing(walk, sp, pc) &&
        (!arch->is_return_address(walk->target, walk->registers.pc, &callee) ||
         (callee && callee != fde->start)))
        return STEP_FAILED;
    return step;
}

/* A row that does not lead up the stack to just after a call is not believed. */
static enum unwind_step step_by_code(struct walk *walk, const struct unwind_module *module)
{
    struct unwind_target *target = walk->target;
    const struct unwind_arch *arch = target->arch;
    const struct fde fde = {.return_column = arch->link};
    for (unsigned attempt = 0; module && arch->infer_row; attempt++) {
        struct cfi_row row;
        enum unwind_inference inference =
            arch->infer_row(target, module, &walk->registers, walk->interrupted, attempt, &row);
        if (inference == INFERRED_ALL)
            break;
        if (inference == INFERRED_OUTERMOST)
            return STEP_OUTERMOST;
        struct walk trial = *walk;
        uint64_t callee;
        if (inference == INFERRED_NOTHING)
            continue;
        if (apply_row(&trial, &fde, &row) == STEP_FAILED) {
            /* A less certain attempt must not get in before the walk has tried again. */
            if (!trial.wants_dropped_register || !walk->uses_cache)
                continue;
            walk->wants_dropped_register = true;
            break;
        }
        uint64_t sp = walk->registers.values[arch->sp];
        bool lands_exceptions = saves_all(&row, arch->exception_data);
        if (lands_exceptions)
            recover_from_landing(&trial, sp, walk->registers.pc);
        if (trial.registers.values[arch->sp] >= sp &&
            ((target->context_entry && trial.registers.pc == target->context_entry) ||
             arch->is_return_address(target, trial.registers.pc, &callee))) {
            if (inference == INFERRED_FOR_GOOD && !lands_exceptions)
                cache_row(walk, &fde, &row);
            walk->registers = trial.registers;
            return STEP_CALLER;
        }
    }
    return STEP_FAILED;
}

static enum unwind_step step_without_cfi(struct walk *walk, const struct unwind_module *module)
{
    struct unwind_target *target = walk->target;
    uint64_t address = frame_address(walk);
    enum unwind_step step =
        target->arch->step_without_cfi(target, &walk->registers, walk->interrupted);
    /* Code outside modules can be replaced without notice, so its rules are never kept. */
    if (step == STEP_FRAME_POINTER && module)
        rule_cache_put(target->cache, address,
                       (struct frame_rule){
                           .base = FRAME_FROM_FP, .cfa_above = 1, .fp_slot = 2, .return_slot = 1});
    return step;
}

/* Assembly may fall through alignment padding into the next function, as glibc's __memmove_chk
 * does. No entry covers the padding, but the state there is that of its end. */
static bool find_row(struct walk *walk, const struct unwind_module *module, struct fde *fde,
                     struct cfi_row *row)
{
    uint64_t address = frame_address(walk);
    bool found = fde_find(&module->cfi, address, fde);
    if (!found && walk->interrupted && walk->target->arch->skip_padding) {
        address = walk->target->arch->skip_padding(walk->target, address);
        found = fde_find(&module->cfi, address, fde);
    }
    /* CFI for a signal's frame has no column for both the pc and the link register. */
    return found && !(fde->is_signal_frame && walk->target->arch->link) &&
           cfi_row_at(&module->cfi, fde, address, row);
}

/* Adds the current frame and moves to its caller. Returns false at the end of the walk. */
static bool step_slowly(struct walk *walk)
{
    struct unwind_target *target = walk->target;
    uint64_t address = frame_address(walk);
    if (!walk->interrupted && target->context_entry && address + 1 == target->context_entry) {
        walk->frames[walk->depth++] = target->context_entry;
        return finish(walk, UNWIND_COMPLETE);
    }
    const struct unwind_module *module = target->find_module(target, address);
    if (module ? target->arch->is_unsupported &&
                     target->arch->is_unsupported(module, walk->registers.pc)
               : target->only_modules) {
        walk->frames[walk->depth++] = address;
        return finish(walk, module ? UNWIND_UNSUPPORTED : UNWIND_UNKNOWN_CODE);
    }
    struct fde fde;
    struct cfi_row row;
    uint64_t callee;
    bool has_cfi = module && find_row(walk, module, &fde, &row);
    if (!has_cfi && !walk->interrupted &&
        !target->arch->is_return_address(target, address + 1, &callee))
        return finish(walk, UNWIND_BAD_STACK);
    walk->frames[walk->depth++] = address;

    bool is_outermost = has_cfi ? row.registers[fde.return_column].kind == CFI_UNDEFINED
                                : !walk->interrupted && module && module->entry &&
                                      address - module->entry < ENTRY_CODE_SIZE;
    enum unwind_step step = is_outermost ? STEP_OUTERMOST : STEP_FAILED;
    /* Where compilers make CFI only for exceptions, it need not hold between calls. */
    if (step == STEP_FAILED &&
        (!has_cfi || (walk->interrupted && !saves_all(&row, target->arch->exception_data))))
        step = step_by_code(walk, module);
    if (step == STEP_FAILED)
        step = has_cfi ? step_with_cfi(walk, &fde, &row) : step_without_cfi(walk, module);
    if (step == STEP_OUTERMOST)
        return reach_outermost(walk);
    if (step == STEP_FAILED)
        return finish(walk, has_cfi  ? UNWIND_BAD_STACK
                            : module ? UNWIND_NO_RULE
                                     : UNWIND_UNKNOWN_CODE);
    walk->interrupted = step == STEP_SIGNAL;
    if (walk->interrupted && walk->depth > 1)
        walk->frames[walk->depth - 1] = UNWIND_SIGNAL_FRAME;
    return true;
}

static void run(struct walk *walk, const struct unwind_registers *start, bool use_cache)
{
    const struct unwind_arch *arch = walk->target->arch;
    walk->registers.pc = start->pc;
    walk->registers.known = start->known;
    walk->registers.values[arch->sp] = start->values[arch->sp];
    walk->registers.values[arch->fp] = start->values[arch->fp];
    walk->interrupted = true;
    walk->uses_cache = use_cache;
    walk->wants_dropped_register = false;
    walk->depth = 0;
    walk->end = UNWIND_COMPLETE;
    do {
        if (use_cache && registers_have(&walk->registers, arch->fp) && take_cached_steps(walk))
            return;
        /* Copying the other registers takes as long as several cached steps. */
        if (!walk->depth)
            walk->registers = *start;
    } while (walk->depth < walk->capacity ? step_slowly(walk) : finish(walk, UNWIND_TOO_DEEP));
}

static void move_onto_calls(struct unwind_target *target, uint64_t *frames, size_t depth)
{
    for (size_t i = 1; i < depth; i++)
        if (frames[i] != UNWIND_SIGNAL_FRAME && frames[i - 1] != UNWIND_SIGNAL_FRAME &&
            frames[i] != target->context_entry)
            frames[i] = target->arch->call_site(target, frames[i] + 1);
}

struct unwind_result unwind_walk(struct unwind_target *target, const struct unwind_registers *start,
                                 uint64_t *frames, size_t capacity)
{
    struct walk walk;
    walk.target = target;
    walk.frames = frames;
    walk.capacity = capacity;
    run(&walk, start, true);
    if ((walk.end == UNWIND_BAD_STACK || walk.end == UNWIND_NO_RULE) && walk.wants_dropped_register)
        run(&walk, start, false);
    if (target->arch->call_site)
        move_onto_calls(target, frames, walk.depth);
    return (struct unwind_result){walk.depth, walk.end};
}
