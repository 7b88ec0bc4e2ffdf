#include "unwind/arch/mips_state.h"

#define MIPS16_WORD 4

static const struct mips_value unknown = {VALUE_UNKNOWN};

void mips_state_init(struct mips_state *state, uint64_t pc, const struct unwind_registers *actual)
{
    state->actual = actual;
    state->pc = state->block = pc;
    state->slot_count = 0;
    state->has_lost_ra = false;
    for (uint8_t number = 0; number < UNWIND_REGISTERS; number++)
        state->registers[number] = (struct mips_value){VALUE_SUM, number};
}

void mips_state_call(struct mips_state *state)
{
    state->has_lost_ra = true;
    for (unsigned number = 1; number <= MIPS_T7; number++)
        state->registers[number] = unknown;
    for (unsigned number = MIPS_T8; number <= MIPS_GP; number++)
        state->registers[number] = unknown;
    state->registers[MIPS_RA] = unknown;
}

static struct mips_value plus(struct mips_value value, int64_t offset)
{
    if (!offset)
        return value;
    offset += value.offset;
    value.offset = (int32_t)offset;
    return value.kind == VALUE_SUM && value.offset == offset ? value : unknown;
}

/* A large frame's size can be in a register already when the thread is interrupted. */
static struct mips_value as_constant(struct mips_value value, const struct unwind_registers *actual)
{
    if (value.kind != VALUE_SUM || value.base == MIPS_ZERO)
        return value.kind == VALUE_SUM ? value : unknown;
    if (!actual || value.base == MIPS_SP || !registers_have(actual, value.base))
        return unknown;
    return plus(
        (struct mips_value){VALUE_SUM, MIPS_ZERO, true, (int32_t)actual->values[value.base]},
        value.offset);
}

static bool may_be_frame(struct mips_value value)
{
    return mips_is_sum_of(value, MIPS_SP) || mips_is_sum_of(value, MIPS_S8) ||
           mips_is_sum_of(value, MIPS_S1);
}

static struct mips_value combine(struct mips_value left, struct mips_value right, int sign,
                                 const struct unwind_registers *actual)
{
    bool swapped =
        sign > 0 && !mips_is_sum_of(right, MIPS_ZERO) &&
        (mips_is_sum_of(left, MIPS_ZERO) || (may_be_frame(right) && !may_be_frame(left)));
    struct mips_value constant = as_constant(swapped ? left : right, actual);
    struct mips_value sum = plus(swapped ? right : left, (int64_t)sign * constant.offset);
    sum.is_circumstantial |= constant.is_circumstantial;
    return constant.kind == VALUE_SUM ? sum : unknown;
}

/* Once a prologue has set the frame pointer, one slot can be addressed from either it or sp. */
static bool is_same_place(struct mips_value a, struct mips_value b,
                          const struct unwind_registers *actual)
{
    if (a.base == b.base || !actual || !may_be_frame(a) || !may_be_frame(b))
        return a.base == b.base && a.offset == b.offset;
    return registers_have(actual, a.base) && registers_have(actual, b.base) &&
           actual->values[a.base] + (uint64_t)a.offset ==
               actual->values[b.base] + (uint64_t)b.offset;
}

static struct mips_slot *find_slot(struct mips_state *state, struct mips_value address)
{
    for (struct mips_slot *slot = state->slots; slot < state->slots + state->slot_count; slot++)
        if (is_same_place(slot->address, address, state->actual))
            return slot;
    return NULL;
}

/* In a large frame, ra and s8 are reached through a scratch register, which can have been set
 * before the thread was interrupted. */
static struct mips_value address_of(const struct mips_state *state,
                                    const struct mips_instruction *access)
{
    struct mips_value address = plus(state->registers[access->left], access->constant);
    const struct unwind_registers *actual = state->actual;
    if ((access->result < MIPS_S8 && access->right < MIPS_S8) || address.kind != VALUE_SUM ||
        may_be_frame(address) || !actual || !registers_have(actual, address.base))
        return address;
    return plus((struct mips_value){VALUE_SUM, MIPS_SP, true, address.offset},
                (int64_t)(actual->values[address.base] - actual->values[MIPS_SP]));
}

static struct mips_value load(struct mips_state *state, struct mips_value address)
{
    if (address.kind != VALUE_SUM || address.base == MIPS_ZERO)
        return unknown;
    const struct mips_slot *slot = find_slot(state, address);
    address.kind = VALUE_LOADED;
    return slot ? slot->value : address;
}

/* A prologue saves each register once, so `slots` has room for all of those. Further stores may be
 * dropped, and only dropping a return address makes this fail. */
static bool store(struct mips_state *state, struct mips_value address, unsigned number)
{
    struct mips_value value = state->registers[number];
    /* A path that saves ra after a call has clobbered it has run into another function. */
    if (number == MIPS_RA && state->has_lost_ra)
        return false;
    if (address.kind != VALUE_SUM)
        return true;
    struct mips_slot *slot = find_slot(state, address);
    /* Large functions also use ra as a scratch register. */
    bool is_return = mips_is_sum_of(value, MIPS_RA) && !value.offset;
    /* The resolver of lazy binding gets its return address in t7. */
    bool is_callers =
        value.kind != VALUE_UNKNOWN && may_be_frame(address) &&
        (MIPS_PRESERVED >> number & 1 || number == MIPS_RA || mips_is_sum_of(value, MIPS_T7) ||
         (value.kind == VALUE_SUM && !value.offset && MIPS_PRESERVED >> value.base & 1));
    /* Saved arguments are tracked only without `actual`, as when a prologue runs from its start. */
    is_callers |= !state->actual && MIPS_ARGUMENTS >> number & 1 && mips_is_sum_of(value, number) &&
                  !value.offset && mips_is_sum_of(address, MIPS_SP) && address.offset < 0;
    if (!slot && (is_return || is_callers) && state->slot_count + !is_return < MIPS_MOST_SLOTS)
        slot = &state->slots[state->slot_count++];
    if (slot)
        *slot = (struct mips_slot){address, value};
    return slot || !is_return;
}

static bool save_or_restore(struct mips_state *state, const struct mips_instruction *instruction)
{
    bool saves = instruction->action == MIPS_SAVE;
    struct mips_value top = plus(state->registers[MIPS_SP], saves ? 0 : instruction->constant);
    struct mips_value address = top;
    bool trusted = true;
    for (unsigned number = UNWIND_REGISTERS; number--;) {
        if (!(instruction->saved >> number & 1))
            continue;
        address = plus(address, -MIPS16_WORD);
        if (saves)
            trusted &= store(state, address, number);
        else
            state->registers[number] = load(state, address);
    }
    state->has_lost_ra &= saves || !(instruction->saved >> MIPS_RA & 1);
    state->registers[MIPS_SP] = plus(top, saves ? -instruction->constant : 0);
    return trusted;
}

/* A frame's size is in a register only if it is too large for an immediate. Adding a smaller
 * register value to sp is the switch to an exception handler's frame, beyond the caller's. */
static bool moves_to_handler(const struct mips_state *state,
                             const struct mips_instruction *instruction)
{
    struct mips_value amount = as_constant(state->registers[instruction->right], state->actual);
    return instruction->action == MIPS_ADD && instruction->result == MIPS_SP &&
           instruction->left == MIPS_SP && amount.is_circumstantial && amount.offset >= 0 &&
           amount.offset <= INT16_MAX;
}

bool mips_state_run(struct mips_state *state, const struct mips_instruction *instruction)
{
    const struct unwind_registers *actual = state->actual;
    struct mips_value left = state->registers[instruction->left];
    struct mips_value result = unknown;
    switch (instruction->action) {
    case MIPS_CLOBBER:
    case MIPS_AND_CONSTANT:
    case MIPS_SHIFT_LEFT:
    case MIPS_LOAD_PART:
    case MIPS_STORE_PART:
        break;
    case MIPS_ADD_CONSTANT:
        result = plus(left, instruction->constant);
        break;
    case MIPS_OR_CONSTANT:
        result = as_constant(left, actual);
        result.offset |= (int32_t)instruction->constant;
        break;
    case MIPS_ADD:
    case MIPS_SUBTRACT:
        if (moves_to_handler(state, instruction))
            break;
        result = combine(left, state->registers[instruction->right],
                         instruction->action == MIPS_ADD ? 1 : -1, actual);
        break;
    case MIPS_LOAD:
        result = load(state, address_of(state, instruction));
        break;
    case MIPS_STORE:
        return store(state, address_of(state, instruction), instruction->right);
    case MIPS_SAVE:
    case MIPS_RESTORE:
        return save_or_restore(state, instruction);
    default:
        return false;
    }
    state->has_lost_ra &= instruction->result != MIPS_RA;
    if (instruction->result != MIPS_ZERO)
        state->registers[instruction->result] = result;
    return true;
}
