#include "unwind/arch/mips.h"

#include <elf.h>

#define LOAD_V0 0x24020000U /* li v0, with a system call's number in the low half */
#define O32_EXIT 4001
#define N64_EXIT 5058
#define SYSCALL 0x0000000cU
#define LOAD_UPPER_T7 0x3c0fU /* the upper halves of a PLT entry's first two instructions */
#define LOAD_T9_FROM_T7 0x8df9U
#define FLAGS_MICROMIPS 0x02000000U
#define FLAGS_FIRST_R6 0x90000000U /* under EF_MIPS_ARCH */
#define ENTRY_REACH 512
#define THREAD_EXIT_REACH 16
#define FIRST_ARGUMENT 4
#define MOVE_A0_V0 0x00402021U
#define MOVE_FORMS 0xcU       /* the bits in which addu, or and daddu differ */
#define SAVED_REGISTER_SIZE 8 /* also under o32 */

/* A signal handler returns to one of these calls, with its frame at the stack pointer. */
static const struct signal_frame {
    unsigned word_size;
    uint32_t call;
    unsigned registers; /* this and `pc` are offsets from the stack pointer */
    unsigned pc;
} signal_frames[] = {
    {4, 4119, 24 + 16, 24 + 8},   /* sigreturn */
    {4, 4193, 176 + 16, 176 + 8}, /* rt_sigreturn, like the next */
    {8, 5211, 192, 192 + 576},
};

static struct mips_code code_of(const struct unwind_target *target,
                                const struct unwind_module *module)
{
    return (struct mips_code){module->code, target->arch->big_endian, target->arch->word_size};
}

/* The trampoline is in the vDSO, an anonymous page or the C library, and known by its bytes. */
static const struct signal_frame *signal_frame_at(struct unwind_target *target, uint64_t address)
{
    const struct unwind_module *module = target->find_module(target, address);
    uint8_t bytes[8];
    struct cursor code = cursor_over(bytes, sizeof bytes, target->arch->big_endian);
    if (module)
        code = unwind_view_at(&module->code, address, target->arch->big_endian);
    if (address % 4 || (!module && !target->read(target, address, bytes, sizeof bytes)))
        return NULL;
    uint64_t first = cursor_unsigned(&code, 4);
    if (cursor_unsigned(&code, 4) != SYSCALL)
        return NULL;
    for (size_t i = 0; i < sizeof signal_frames / sizeof *signal_frames; i++)
        if (signal_frames[i].word_size == target->arch->word_size &&
            first == (LOAD_V0 | signal_frames[i].call))
            return &signal_frames[i];
    return NULL;
}

static const struct signal_frame *signal_frame_of(struct unwind_target *target, uint64_t pc,
                                                  bool interrupted)
{
    const struct signal_frame *frame = signal_frame_at(target, pc);
    return frame || !interrupted ? frame : signal_frame_at(target, pc - 4);
}

bool mips_is_unsupported(uint32_t elf_flags, uint64_t pc)
{
    return (elf_flags & EF_MIPS_ARCH) >= FLAGS_FIRST_R6 ||
           (elf_flags & FLAGS_MICROMIPS && pc & MIPS16_BIT);
}

static bool is_unsupported(const struct unwind_module *module, uint64_t pc)
{
    return mips_is_unsupported(module->elf_flags, pc);
}

static bool is_return_address(struct unwind_target *target, uint64_t address, uint64_t *callee)
{
    const struct unwind_module *module = target->find_module(target, address - 1);
    *callee = 0;
    if (module && is_unsupported(module, address))
        return true; /* the walk ends there, and says why */
    if (module) {
        struct mips_code code = code_of(target, module);
        uint64_t call = mips_call_before(&code, address);
        if (call) {
            /* A PLT entry, or a stub from non-PIC code into PIC, hides the true callee. */
            uint64_t first = mips_decode(&code, call).target;
            uint8_t loaded = mips_decode(&code, first).result;
            *callee = loaded == MIPS_T7 || loaded == MIPS_T9 || first & MIPS16_BIT ? 0 : first;
            return true;
        }
    }
    return signal_frame_at(target, address);
}

/* `address - 1` will not do: it is in the delay slot or, in MIPS16e, is the next instruction. */
static uint64_t call_site(struct unwind_target *target, uint64_t address)
{
    if (!(address & MIPS16_BIT))
        return address - 8;
    const struct unwind_module *module = target->find_module(target, address - 1);
    struct mips_code code = module ? code_of(target, module) : (struct mips_code){0};
    uint64_t call = mips_call_before(&code, address);
    return call ? call : address - 2;
}

/* The loader's entry code is long, but is recognisable: it has calls but no jumps, and never saves
 * ra. */
static bool is_in_entry_code(const struct mips_code *code, uint64_t entry, uint64_t pc)
{
    if (!entry || pc - entry > ENTRY_REACH)
        return false;
    for (uint64_t address = entry; address < pc; address += 4) {
        struct mips_instruction instruction = mips_decode(code, address);
        if (instruction.action == MIPS_JUMP ||
            (instruction.action == MIPS_STORE && instruction.right == MIPS_RA))
            return false;
    }
    return true;
}

/* Recognises clone(), which loads the new thread's function from the top of its stack, and exits
 * when that returns. uClibc's passes the result to _exit() instead of making the system call. */
static bool is_in_thread_start(const struct mips_code *code, uint64_t pc)
{
    bool exits = false;
    bool loads_function = false;
    bool loads_argument = false;
    bool passes_result = false;
    for (uint64_t distance = 0; distance <= THREAD_EXIT_REACH; distance += 4) {
        struct mips_instruction before = mips_decode(code, pc - 8 - distance);
        uint32_t after;
        loads_function |= before.action == MIPS_LOAD && before.result == MIPS_T9 &&
                          before.left == MIPS_SP && !before.constant;
        exits |= mips_fetch(code, pc + distance, 4, &after) &&
                 after == (LOAD_V0 | (code->word_size == 8 ? N64_EXIT : O32_EXIT));
        struct mips_instruction next = mips_decode(code, pc - 4 - distance);
        loads_argument |= next.action == MIPS_LOAD && next.result == FIRST_ARGUMENT &&
                          next.left == MIPS_SP && next.constant == (int32_t)code->word_size;
        passes_result |=
            mips_fetch(code, pc + distance, 4, &after) && (after & ~MOVE_FORMS) == MOVE_A0_V0;
    }
    return loads_function && (exits || (loads_argument && passes_result));
}

static enum unwind_inference infer_row(struct unwind_target *target,
                                       const struct unwind_module *module,
                                       const struct unwind_registers *registers, bool interrupted,
                                       unsigned attempt, struct cfi_row *row)
{
    struct mips_code code = code_of(target, module);
    if (!attempt && signal_frame_of(target, registers->pc, interrupted))
        return INFERRED_ALL;
    if (!attempt && (is_in_entry_code(&code, module->entry, registers->pc) ||
                     (!interrupted && is_in_thread_start(&code, registers->pc))))
        return INFERRED_OUTERMOST;
    return mips_infer_row(target, &code, registers, interrupted, attempt, row);
}

static enum unwind_step step_without_cfi(struct unwind_target *target,
                                         struct unwind_registers *registers, bool interrupted)
{
    const struct signal_frame *frame = signal_frame_of(target, registers->pc, interrupted);
    uint64_t sp = registers->values[MIPS_SP];
    uint64_t mask = target->arch->word_size == 8 ? UINT64_MAX : UINT32_MAX;
    uint64_t value;
    if (!frame || !unwind_read(target, sp + frame->pc, SAVED_REGISTER_SIZE, &value))
        return STEP_FAILED;
    registers->pc = value & mask;
    registers_set(registers, MIPS_ZERO, 0);
    for (uint64_t number = 1; number < UNWIND_REGISTERS; number++) {
        if (!unwind_read(target, sp + frame->registers + number * SAVED_REGISTER_SIZE,
                         SAVED_REGISTER_SIZE, &value))
            return STEP_FAILED;
        registers_set(registers, (unsigned)number, value & mask);
    }
    return STEP_SIGNAL;
}

static uint64_t stub_slot(struct cursor code, uint64_t address)
{
    (void)address;
    uint32_t upper = (uint32_t)cursor_unsigned(&code, 4);
    uint32_t lower = (uint32_t)cursor_unsigned(&code, 4);
    return upper >> 16 == LOAD_UPPER_T7 && lower >> 16 == LOAD_T9_FROM_T7
               ? (upper << 16) + (uint32_t)mips_signed(lower, 16)
               : 0;
}

#define MIPS_ARCH(size, is_big_endian)                                                             \
    {                                                                                              \
        .elf_machine = EM_MIPS, .word_size = (size), .big_endian = (is_big_endian), .sp = MIPS_SP, \
        .fp = MIPS_S8, .link = MIPS_RA, .mode_bit = MIPS16_BIT, .preserved = MIPS_PRESERVED,       \
        .exception_data = MIPS_ARGUMENTS | MIPS_PRESERVED, .is_return_address = is_return_address, \
        .step_without_cfi = step_without_cfi, .stub_slot = stub_slot, .call_site = call_site,      \
        .is_unsupported = is_unsupported, .infer_row = infer_row                                   \
    }

const struct unwind_arch unwind_mips = MIPS_ARCH(4, true);
const struct unwind_arch unwind_mipsel = MIPS_ARCH(4, false);
const struct unwind_arch unwind_mips64el = MIPS_ARCH(8, false);
