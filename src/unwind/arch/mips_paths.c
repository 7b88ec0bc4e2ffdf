#include "unwind/arch/mips_paths.h"

#define MOST_INSTRUCTIONS 24000 /* twice the length of an unrolled hash function */
#define MOST_PENDING 12
#define TARGET_SLOTS 512

struct search {
    const struct mips_code *code;
    const struct mips_goal *goal;
    uint32_t targets[TARGET_SLOTS]; /* visited ones; a collision costs only time */
    uint32_t targets_used[TARGET_SLOTS / 32];
    struct mips_state pending[MOST_PENDING];
    unsigned pending_count;
};

static bool is_new_target(struct search *search, uint64_t target)
{
    uint32_t key = (uint32_t)target;
    uint32_t slot = (key * 0x9e3779b1U >> 16) % TARGET_SLOTS;
    uint32_t *used = &search->targets_used[slot / 32];
    bool is_new = !(*used >> slot % 32 & 1) || search->targets[slot] != key;
    *used |= 1U << slot % 32;
    search->targets[slot] = key;
    return is_new;
}

static bool run(const struct search *search, struct mips_state *state,
                const struct mips_instruction *instruction)
{
    return !(search->goal->keeps_frame && mips_closes_frame(instruction)) &&
           mips_state_run(state, instruction);
}

static bool run_slot(const struct search *search, struct mips_state *state,
                     const struct mips_instruction *slot)
{
    return !slot->size || run(search, state, slot);
}

/* A lazy binding stub copies its return address to t7 and calls the resolver, which jumps on to the
 * function and never returns to the stub. */
static bool is_resolver_call(const struct mips_code *code, const struct mips_state *state,
                             const struct mips_instruction *call)
{
    if (call->target || call->left != MIPS_T9)
        return false;
    for (uint64_t back = 4; back <= 16; back += 4) {
        struct mips_instruction earlier = mips_decode(code, state->pc - back);
        if (earlier.action == MIPS_ADD && earlier.result == MIPS_T7 && earlier.left == MIPS_RA)
            return true;
    }
    return false;
}

/* Follows a branch, jump or call. `state->pc` must still point to that instruction. */
static enum path_verdict take_transfer(struct search *search, struct mips_state *state,
                                       struct mips_instruction instruction)
{
    struct mips_instruction slot = {0};
    if (instruction.has_delay_slot &&
        !(slot = mips_decode(search->code, state->pc + instruction.size)).size)
        return PATH_ABANDON;
    uint64_t next = state->pc + instruction.size + slot.size;
    if (instruction.action == MIPS_BRANCH) {
        if (search->pending_count < MOST_PENDING && is_new_target(search, instruction.target)) {
            struct mips_state *taken = &search->pending[search->pending_count];
            *taken = *state;
            search->pending_count += run_slot(search, taken, &slot);
            taken->pc = taken->block = instruction.target;
        }
        state->block = instruction.is_likely ? next : next - slot.size;
        state->pc = next;
        return instruction.is_likely || run_slot(search, state, &slot) ? PATH_GO_ON : PATH_ABANDON;
    }
    if (instruction.action == MIPS_CALL && is_resolver_call(search->code, state, &instruction))
        instruction.action = MIPS_JUMP;
    const struct mips_jumps *known = &search->goal->known_jumps;
    for (unsigned i = 0; i < known->count; i++)
        if (state->pc == known->list[i].from)
            instruction.target = known->list[i].to;
    struct mips_value through = state->registers[instruction.left];
    if (!run_slot(search, state, &slot))
        return PATH_ABANDON;
    if (instruction.action == MIPS_JUMP && instruction.target) {
        state->pc = state->block = instruction.target;
        return is_new_target(search, state->pc) ? PATH_GO_ON : PATH_ABANDON;
    }
    enum path_verdict verdict =
        search->goal->judge(search->goal->context, state, &instruction, through);
    mips_state_call(state);
    state->pc = state->block = next;
    return verdict == PATH_GO_ON && instruction.action == MIPS_JUMP ? PATH_ABANDON : verdict;
}

static enum path_verdict take_step(struct search *search, struct mips_state *state)
{
    struct mips_instruction instruction = mips_decode(search->code, state->pc);
    if (instruction.action >= MIPS_BRANCH && instruction.action != MIPS_TRAP)
        return take_transfer(search, state, instruction);
    state->pc += instruction.size;
    return run(search, state, &instruction) ? PATH_GO_ON : PATH_ABANDON;
}

bool mips_follow_paths(const struct mips_code *code, const struct mips_state *start,
                       const struct mips_goal *goal)
{
    struct search search;
    search.code = code;
    search.goal = goal;
    search.pending_count = 0;
    __builtin_memset(search.targets_used, 0, sizeof search.targets_used);
    struct mips_state state = *start;
    for (unsigned steps = 0; steps < MOST_INSTRUCTIONS; steps++) {
        enum path_verdict verdict = take_step(&search, &state);
        if (verdict == PATH_FOUND)
            return true;
        if (verdict == PATH_GO_ON)
            continue;
        if (!search.pending_count)
            return false;
        state = search.pending[--search.pending_count];
    }
    return false;
}
