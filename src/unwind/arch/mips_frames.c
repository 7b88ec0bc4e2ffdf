/* Infers a frame's layout from the code alone, without knowing where the function starts.
 *
 * Any path from the pc to a return must undo the frame, so emulating one shows where everything is
 * saved. A path that falls into the next function after a noreturn call has lost ra, and is
 * rejected. Only if no return can be reached is the prologue searched for. */
#include "unwind/arch/mips_paths.h"
#include "unwind/arch/mips_prologue.h"

#define LIVE_ENTRY_REACH 256
#define FEWEST_CASES 4 /* the fewest for which a compiler makes a jump table */

enum attempt {
    BY_RETURN,
    BY_RETURN_PAST_TABLE,
    BY_LIVE_ENTRY,
    BY_PROLOGUE,
    BY_PROLOGUE_OF_TABLE,
    BY_CASES,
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
    if (mips_decode(code, jump + 4).result == MIPS_SP)
        return false;
    for (uint64_t back = 4; back <= 12 && !(jump & MIPS16_BIT); back += 4) {
        struct mips_instruction earlier = mips_decode(code, jump - back);
        if (earlier.result == through)
            return earlier.action == MIPS_ADD && earlier.right;
    }
    return false;
}

/* Besides `jr ra`, a jump through t9 is a tail call, one through s2 ends a MIPS16e stub, and old
 * MIPS16 code, which cannot load ra, returns through another register. `jr ra` is preferred. */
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
    /* Just after an epilogue has copied s8 to sp, it may address the frame through either. */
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

/* For a function that neither returns nor calls, such as longjmp. The call before ra, or else t9,
 * gives its entry. The code must run straight from there to the pc without touching ra. */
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
    return mips_is_sum_of(state->registers[MIPS_SP], MIPS_SP) && !mips_saved_slot(state, MIPS_RA);
}

/* For a loop from which every path to a return or a call goes through a jump table. */
static bool return_through_table_after(struct unwind_target *target, const struct mips_state *start,
                                       uint64_t from, struct finding *finding)
{
    const struct mips_code *code = finding->code;
    struct mips_state search;
    mips_state_init(&search, from, start->actual);
    if (!mips_follow_paths(code, &search, &(struct mips_goal){judge_table, finding}))
        return false;
    uint64_t block = finding->state.block;
    uint64_t jump = finding->state.pc;
    for (unsigned index = 0; index < FEWEST_CASES; index++) {
        struct mips_jumps jumps = {
            1, {{jump, mips_preview_case(target, code, start->actual, block, index)}}};
        if (!jumps.list[0].to)
            return false;
        mips_follow_paths(code, start, &(struct mips_goal){judge_return, finding, false, jumps});
        if (finding->found ||
            (mips_follow_paths(code, start,
                               &(struct mips_goal){judge_call, finding, true, jumps}) &&
             mips_undo_prologue(code, &finding->state, false)))
            return true;
    }
    return false;
}

/* If the thread is already within the dispatch code, follow its jump and find the next dispatch. */
static bool return_through_cases(struct unwind_target *target, const struct mips_state *start,
                                 struct finding *finding)
{
    if (return_through_table_after(target, start, start->pc, finding))
        return true;
    struct mips_jumps ahead = mips_preview_jumps(target, finding->code, start->actual);
    return ahead.count && return_through_table_after(target, start, ahead.list[0].to, finding);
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

/* `state` is the state at the function's return. */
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
    if (attempt > BY_CASES)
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
    } else if (attempt == BY_CASES) {
        finding.found = return_through_cases(target, &start, &finding);
    } else if (attempt >= BY_PROLOGUE) {
        goal.judge = attempt == BY_PROLOGUE ? judge_call : judge_table;
        goal.keeps_frame = true;
        finding.state.pc = mips_call_before(code, start.pc);
        finding.found =
            (!interrupted || mips_follow_paths(code, &start, &goal)) &&
            mips_undo_prologue(code, &finding.state, !registers_have(registers, MIPS_S8));
    } else if (attempt == BY_RETURN || goal.known_jumps.count) {
        mips_follow_paths(code, &start, &goal);
    }
    return finding.found ? make_row(&finding.state, row) : INFERRED_NOTHING;
}
