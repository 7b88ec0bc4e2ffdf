/* Works out a frame from the code alone, with no need to know where its function starts.
 *
 * Any path from the pc to a return must undo the frame, so running one tells where everything is.
 * A path that falls out of its function, after a call that never returns, has lost the return
 * address, and so never counts. Only where no return can be reached is the prologue looked for. */
#include "unwind/arch/mips_paths.h"

#define PROLOGUE_REACH (128 * 1024UL)
#define LIVE_ENTRY_REACH 256
#define MOST_PROLOGUES 8
#define ENTRY_REACH 48 /* within which a function sets gp and starts its frame */

enum attempt {
    BY_RETURN,
    BY_RETURN_PAST_TABLE,
    BY_LIVE_ENTRY,
    BY_PROLOGUE,
    BY_PROLOGUE_OF_TABLE,
};

struct finding {
    const struct mips_code *code;
    bool found;
    struct mips_state state;
};

static bool is_return_address(struct mips_value value)
{
    return value.kind == VALUE_LOADED || (value.kind == VALUE_SUM && value.base && !value.offset);
}

bool mips_follows_table(const struct mips_code *code, uint64_t jump, unsigned through)
{
    for (uint64_t back = 4; back <= 12 && !(jump & MIPS16_BIT); back += 4) {
        struct mips_instruction earlier = mips_decode(code, jump - back);
        if (earlier.result == through)
            return earlier.action == MIPS_ADD && earlier.right;
    }
    return false;
}

/* A jump through t9 is a tail call, and one through s2 ends a MIPS16e stub. Old MIPS16 code cannot
 * load ra, and returns through another register. Those count unless there is a plain return. */
static enum path_verdict judge_return(void *context, const struct mips_state *state,
                                      const struct mips_instruction *instruction,
                                      struct mips_value through)
{
    struct finding *finding = context;
    if (instruction->action == MIPS_CALL)
        return PATH_GO_ON;
    bool is_plain = instruction->left == MIPS_RA;
    bool is_tail_call =
        instruction->left == MIPS_T9 && !mips_follows_table(finding->code, state->pc, MIPS_T9);
    struct mips_value address = is_tail_call ? state->registers[MIPS_RA] : through;
    struct mips_value sp = state->registers[MIPS_SP];
    /* Just after an epilogue has copied the frame pointer to sp, it may use either. */
    const struct unwind_registers *actual = state->actual;
    if (address.kind == VALUE_LOADED && address.base == MIPS_S8 && sp.base == MIPS_SP && actual &&
        registers_have(actual, MIPS_S8) && actual->values[MIPS_S8] == actual->values[MIPS_SP])
        address = (struct mips_value){VALUE_LOADED, MIPS_SP, true, address.offset};
    bool is_other =
        mips_is_sum_of(address, MIPS_RA) ||
        (instruction->left == MIPS_S2 && mips_is_sum_of(address, MIPS_S2)) ||
        (state->pc & MIPS16_BIT && address.kind == VALUE_LOADED && address.base == sp.base);
    if (!is_return_address(address) || sp.kind != VALUE_SUM || !sp.base ||
        (address.kind == VALUE_LOADED && address.base != sp.base) ||
        (!is_plain && (finding->found || !(is_tail_call || is_other))))
        return PATH_ABANDON;
    finding->found = true;
    finding->state = *state;
    finding->state.registers[MIPS_RA] = address;
    return is_plain ? PATH_FOUND : PATH_ABANDON;
}

static enum path_verdict judge_call(void *context, const struct mips_state *state,
                                    const struct mips_instruction *instruction,
                                    struct mips_value through)
{
    struct finding *finding = context;
    (void)through;
    if (instruction->action != MIPS_CALL)
        return PATH_ABANDON;
    finding->state = *state;
    return PATH_FOUND;
}

static enum path_verdict judge_table(void *context, const struct mips_state *state,
                                     const struct mips_instruction *instruction,
                                     struct mips_value through)
{
    struct finding *finding = context;
    (void)through;
    finding->state = *state;
    return instruction->action == MIPS_JUMP && instruction->left != MIPS_RA &&
                   (instruction->left != MIPS_T9 ||
                    mips_follows_table(finding->code, state->pc, MIPS_T9))
               ? PATH_FOUND
               : PATH_ABANDON;
}

/* Where the register of the function's caller is, if a prologue has saved it. */
static const struct mips_slot *slot_of(const struct mips_state *state, unsigned number)
{
    for (const struct mips_slot *slot = state->slots; slot < state->slots + state->slot_count;
         slot++)
        if (mips_is_sum_of(slot->value, number) && !slot->value.offset &&
            mips_is_sum_of(slot->address, MIPS_SP) && slot->address.offset < 0)
            return slot;
    return NULL;
}

static enum path_verdict judge_prologue(void *context, const struct mips_state *state,
                                        const struct mips_instruction *instruction,
                                        struct mips_value through)
{
    struct finding *frame = context;
    (void)through;
    frame->state = *state;
    return instruction->action == MIPS_CALL || slot_of(state, MIPS_RA) ? PATH_FOUND : PATH_ABANDON;
}

/* A function's frame is whole by its first call or jump table, and the same at every other. */
static bool run_prologue(const struct mips_code *code, uint64_t address, struct finding *frame)
{
    struct mips_state start;
    mips_state_init(&start, address, NULL);
    return mips_follow_paths(code, &start, &(struct mips_goal){judge_prologue, frame, true}) &&
           slot_of(&frame->state, MIPS_RA);
}

/* Returns where the instruction at `address` really starts: with its prefix, or with the branch
 * whose delay slot it is. */
static uint64_t start_of(const struct mips_code *code, uint64_t address)
{
    uint64_t before = address - (address & MIPS16_BIT ? 2 : 4);
    struct mips_instruction instruction = mips_decode(code, before);
    bool is_whole = address & MIPS16_BIT
                        ? instruction.size == 4 && mips_opens_frame(&instruction)
                        : instruction.action == MIPS_BRANCH && !instruction.is_likely;
    return is_whole ? before : address;
}

static bool is_near_entry(const struct mips_code *code, uint64_t address)
{
    for (uint64_t at = address - ENTRY_REACH; at < address + ENTRY_REACH; at += 4) {
        struct mips_instruction instruction = mips_decode(code, at);
        if (mips_sets_up_gp(&instruction))
            return true;
    }
    return false;
}

/* Looks back from a call, and forward if it has passed the function's entry. A jump table can be
 * in a function that has no frame, so from one, only a prologue beside that entry counts. Sets
 * `is_dynamic` if something on the way sets the stack pointer, as alloca does. */
static bool find_prologue(const struct mips_code *code, uint64_t from, struct finding *frame,
                          bool *is_dynamic)
{
    bool is_call = mips_decode(code, from).action == MIPS_CALL;
    int64_t step = from & MIPS16_BIT ? -2 : -4;
    uint64_t limit = PROLOGUE_REACH;
    unsigned tried = 0;
    for (uint64_t distance = 0; distance < limit && tried < MOST_PROLOGUES;) {
        distance += (uint64_t)(step < 0 ? -step : step);
        uint64_t address = step < 0 ? from - distance : from + distance;
        struct mips_instruction instruction = mips_decode(code, address);
        if (limit != PROLOGUE_REACH && instruction.action == MIPS_JUMP)
            limit = distance;
        else if (mips_opens_frame(&instruction) && ++tried &&
                 run_prologue(code, start_of(code, address), frame))
            return is_call || is_near_entry(code, address);
        *is_dynamic |= instruction.result == MIPS_SP && instruction.action != MIPS_ADD_CONSTANT;
        if (mips_sets_up_gp(&instruction) && step > 0)
            return false;
        if (mips_sets_up_gp(&instruction) && limit == PROLOGUE_REACH)
            limit = distance + ENTRY_REACH;
        if (distance >= limit && limit != PROLOGUE_REACH && is_call) {
            step = -step;
            distance = 0;
            limit = PROLOGUE_REACH;
        }
    }
    return false;
}

/* Takes a state that stands at a call or jump table to where its function would return, by running
 * an epilogue that is made from the prologue. */
static bool return_from_call(const struct mips_code *code, struct mips_state *state)
{
    struct finding frame;
    bool is_dynamic = false;
    if (!find_prologue(code, state->pc, &frame, &is_dynamic))
        return false;
    const struct mips_value *at_call = frame.state.registers;
    uint8_t fp = state->pc & MIPS16_BIT ? MIPS_S1 : MIPS_S8;
    bool has_fp = mips_is_sum_of(at_call[fp], MIPS_SP) &&
                  (is_dynamic || !mips_is_sum_of(at_call[MIPS_SP], MIPS_SP));
    uint8_t base = has_fp ? fp : MIPS_SP;
    if (!mips_is_sum_of(at_call[base], MIPS_SP))
        return false;
    struct mips_instruction instruction = {MIPS_ADD_CONSTANT, .result = MIPS_SP, .left = base,
                                           .constant =
                                               (int32_t)(0U - (uint32_t)at_call[base].offset)};
    mips_state_run(state, &instruction);
    for (uint8_t number = MIPS_A0; number < UNWIND_REGISTERS; number++) {
        const struct mips_slot *slot = slot_of(&frame.state, number);
        if (slot)
            mips_state_run(state,
                           &(struct mips_instruction){MIPS_LOAD, .result = number, .left = MIPS_SP,
                                                      .constant = slot->address.offset});
    }
    return true;
}

/* For a function that neither returns nor calls, such as longjmp: ra leads to its entry, or t9
 * still holds it, and the code runs straight from there to the pc without touching ra. */
static bool return_at_once(const struct mips_code *code, const struct unwind_registers *actual,
                           struct mips_state *state)
{
    const uint32_t needed = 1U << MIPS_RA | 1U << MIPS_T9;
    uint64_t call =
        (actual->known & needed) == needed ? mips_call_before(code, actual->values[MIPS_RA]) : 0;
    uint64_t entry = call ? mips_decode(code, call).target : 0;
    mips_state_init(state, entry ? entry : actual->values[MIPS_T9], NULL);
    if (actual->pc - state->pc > LIVE_ENTRY_REACH || (actual->known & needed) != needed)
        return false;
    while (state->pc < actual->pc) {
        struct mips_instruction instruction = mips_decode(code, state->pc);
        if (instruction.action != MIPS_BRANCH && !mips_state_run(state, &instruction))
            return false;
        state->pc += instruction.size;
    }
    for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
        if (number != MIPS_SP &&
            (!mips_is_sum_of(state->registers[number], number) || state->registers[number].offset))
            state->registers[number].kind = VALUE_UNKNOWN;
    state->registers[MIPS_SP].offset = -state->registers[MIPS_SP].offset;
    return mips_is_sum_of(state->registers[MIPS_SP], MIPS_SP) && !slot_of(state, MIPS_RA);
}

static struct cfi_rule rule_for(struct mips_value value, unsigned number, struct mips_value cfa)
{
    if (value.kind == VALUE_LOADED && value.base == cfa.base)
        return (struct cfi_rule){CFI_AT_OFFSET, .offset = (int64_t)value.offset - cfa.offset};
    if (value.kind != VALUE_SUM || value.offset || !value.base)
        return (struct cfi_rule){CFI_UNDEFINED};
    return value.base == number && number != MIPS_RA ? (struct cfi_rule){CFI_SAME_VALUE}
                                                     : (struct cfi_rule){CFI_REGISTER, value.base};
}

/* `state` is that at the function's return. */
static enum unwind_inference make_row(const struct mips_state *state, struct cfi_row *row)
{
    struct mips_value cfa = state->registers[MIPS_SP];
    *row = (struct cfi_row){.cfa = {CFI_REGISTER, cfa.base, .offset = cfa.offset}};
    for (unsigned number = MIPS_A0; number < UNWIND_REGISTERS; number++)
        if (MIPS_PRESERVED >> number & 1 || number == MIPS_RA ||
            (MIPS_ARGUMENTS >> number & 1 && state->registers[number].kind == VALUE_LOADED))
            row->registers[number] = rule_for(state->registers[number], number, cfa);
    if (cfa.kind != VALUE_SUM || row->registers[MIPS_RA].kind == CFI_UNDEFINED)
        return INFERRED_NOTHING;
    return cfa.is_circumstantial || state->registers[MIPS_RA].is_circumstantial ||
                   state->registers[MIPS_S8].is_circumstantial
               ? INFERRED_FOR_NOW
               : INFERRED_FOR_GOOD;
}

enum unwind_inference mips_infer_row(struct unwind_target *target, const struct mips_code *code,
                                     const struct unwind_registers *registers, bool interrupted,
                                     unsigned attempt, struct cfi_row *row)
{
    if (attempt > BY_PROLOGUE_OF_TABLE)
        return INFERRED_ALL;
    if (!interrupted && attempt != BY_RETURN && attempt != BY_PROLOGUE)
        return INFERRED_NOTHING;
    struct mips_state start;
    mips_state_init(&start, registers->pc, interrupted ? registers : NULL);
    if (!interrupted)
        mips_state_call(&start);
    struct finding finding = {code, .state = start};
    struct mips_goal goal = {judge_return, &finding};
    if (interrupted && (attempt == BY_RETURN_PAST_TABLE || attempt == BY_PROLOGUE))
        goal.known_jumps = mips_preview_jumps(target, code, registers);
    if (attempt == BY_LIVE_ENTRY) {
        finding.found = return_at_once(code, registers, &finding.state);
    } else if (attempt >= BY_PROLOGUE) {
        goal.judge = attempt == BY_PROLOGUE ? judge_call : judge_table;
        goal.keeps_frame = true;
        finding.state.pc = mips_call_before(code, start.pc);
        finding.found = (!interrupted || mips_follow_paths(code, &start, &goal)) &&
                        return_from_call(code, &finding.state);
    } else if (attempt == BY_RETURN || goal.known_jumps.count) {
        mips_follow_paths(code, &start, &goal);
    }
    return finding.found ? make_row(&finding.state, row) : INFERRED_NOTHING;
}
