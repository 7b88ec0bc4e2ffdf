#include "unwind/arch/mips_prologue.h"

#include "unwind/arch/mips_paths.h"

#define PROLOGUE_REACH (512 * 1024UL)
#define MOST_PROLOGUES 64
#define ARGUMENT_AREA 16 /* clang reserves this around each call in a frame that can grow */
#define ENTRY_REACH 48   /* within which a function sets gp and starts its frame */
#define ALLOCA_REACH 8192
#define EPILOGUE_LENGTH 3
#define ONE_STEP_FRAME 2040 /* the largest frame that MIPS16e opens in one instruction */

const struct mips_slot *mips_saved_slot(const struct mips_state *state, unsigned number)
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
    struct mips_state *frame = context;
    (void)through;
    *frame = *state;
    return instruction->action == MIPS_CALL || mips_saved_slot(state, MIPS_RA) ? PATH_FOUND
                                                                               : PATH_ABANDON;
}

/* A function's frame is complete by its first call or jump table, and the same at all others. */
static bool run_prologue(const struct mips_code *code, uint64_t address, struct mips_state *frame)
{
    struct mips_state start;
    mips_state_init(&start, address, NULL);
    return mips_follow_paths(code, &start, &(struct mips_goal){judge_prologue, frame, true}) &&
           mips_saved_slot(frame, MIPS_RA);
}

/* clang opens a large frame in one step, by a register that it has just set. */
static bool opens_large_frame(const struct mips_code *code, uint64_t address,
                              const struct mips_instruction *instruction)
{
    return instruction->action == MIPS_SUBTRACT && instruction->result == MIPS_SP &&
           instruction->left == MIPS_SP && !(address & MIPS16_BIT) &&
           mips_decode(code, address - 4).result == instruction->right;
}

/* Returns where the frame-opening instruction at `address` really starts: at its prefix, at the
 * branch whose delay slot it is, or at the instructions that set its operand. */
static uint64_t start_of(const struct mips_code *code, uint64_t address)
{
    struct mips_instruction opening = mips_decode(code, address);
    if (opening.action == MIPS_SUBTRACT)
        return address - (mips_decode(code, address - 8).result == opening.right ? 8 : 4);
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

static bool precedes_restore(const struct mips_code *code, uint64_t address)
{
    for (unsigned i = 0; address & MIPS16_BIT && i < EPILOGUE_LENGTH; i++) {
        struct mips_instruction instruction = mips_decode(code, address);
        if (instruction.action == MIPS_RESTORE)
            return true;
        address += instruction.size;
    }
    return false;
}

/* In MIPS16e, `save` opens the frame, so any other drop of sp is an alloca. */
static bool grows_frame(const struct mips_code *code, const struct mips_instruction *instruction,
                        uint64_t address)
{
    if (instruction->result != MIPS_SP)
        return false;
    return address & MIPS16_BIT
               ? !precedes_restore(code, address)
               : instruction->action != MIPS_ADD_CONSTANT && !mips_closes_frame(instruction);
}

/* A prologue copies sp to the frame pointer, and an epilogue copies it back. */
static bool shows_frame_pointer(const struct mips_instruction *instruction)
{
    unsigned source =
        instruction->left && instruction->right ? 0 : instruction->left + instruction->right;
    return instruction->action == MIPS_ADD &&
           ((instruction->result == MIPS_S8 && source == MIPS_SP) ||
            (instruction->result == MIPS_SP && source == MIPS_S8));
}

struct prologue {
    struct mips_state frame;
    bool grows; /* the search passed an instruction that grows the frame */
    bool has_frame_pointer;
    bool passed_opening; /* the search passed a drop of sp that does not save ra */
};

enum candidate {
    NO_PROLOGUE,
    WHOLE_PROLOGUE,
    PROLOGUE_WITHOUT_RA
};

/* A drop of sp that does not save ra is an alloca, the second step of a large frame, or the whole
 * prologue of a function that never needs its return address. */
static enum candidate examine(const struct mips_code *code, uint64_t address,
                              struct prologue *found)
{
    uint64_t start = start_of(code, address);
    if (run_prologue(code, start, &found->frame))
        return WHOLE_PROLOGUE;
    found->passed_opening = true;
    return !(address & MIPS16_BIT) && mips_decode(code, address).constant != -ARGUMENT_AREA &&
                   mips_decode(code, start - 8).action == MIPS_JUMP
               ? PROLOGUE_WITHOUT_RA
               : NO_PROLOGUE;
}

/* Searches backward from `from`; for a call, also forward once past the function's entry. A jump
 * table may be in a frameless function, so then only a prologue near a set-up of gp counts. */
static bool find_prologue(const struct mips_code *code, uint64_t from, struct prologue *found)
{
    bool is_call = mips_decode(code, from).action == MIPS_CALL;
    int64_t step = from & MIPS16_BIT ? -2 : -4;
    uint64_t limit = PROLOGUE_REACH;
    unsigned tried = 0;
    for (uint64_t distance = 0; distance < limit && tried < MOST_PROLOGUES;) {
        distance += (uint64_t)(step < 0 ? -step : step);
        uint64_t address = step < 0 ? from - distance : from + distance;
        struct mips_instruction instruction = mips_decode(code, address);
        bool is_outside = address - code->view.address >= code->view.size;
        if (is_outside && limit == PROLOGUE_REACH)
            return false;
        if (limit != PROLOGUE_REACH && (instruction.action == MIPS_JUMP || is_outside)) {
            limit = distance;
        } else if (mips_opens_frame(&instruction) ||
                   opens_large_frame(code, address, &instruction)) {
            enum candidate candidate = examine(code, address, found);
            if (candidate != NO_PROLOGUE)
                return candidate == WHOLE_PROLOGUE && (is_call || is_near_entry(code, address));
            tried++;
        }
        found->grows |= grows_frame(code, &instruction, address);
        found->has_frame_pointer |= shows_frame_pointer(&instruction);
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

/* Searches the rest of the function for an alloca, which a loop may have run. */
static bool grows_later(const struct mips_code *code, uint64_t address)
{
    for (uint64_t end = address + ALLOCA_REACH; address < end;) {
        struct mips_instruction instruction = mips_decode(code, address);
        struct mips_state next;
        bool returns = instruction.action == MIPS_JUMP && instruction.left == MIPS_RA;
        if ((returns && !(address & MIPS16_BIT)) || instruction.action == MIPS_SAVE ||
            (mips_opens_frame(&instruction) && run_prologue(code, address, &next)))
            return false;
        if (instruction.result == MIPS_SP && !mips_closes_frame(&instruction) &&
            !precedes_restore(code, address))
            return true;
        address += GREATER(instruction.size, 2);
    }
    return false;
}

/* In standard code, the move that sets the frame pointer identifies it. MIPS16e's looks like any
 * pointer to a local, and a lost s8 is useless, so those two count only if the frame can grow. */
static bool needs_frame_pointer(const struct mips_code *code, uint64_t pc,
                                const struct prologue *found, bool has_lost_s8)
{
    if (found->grows || !mips_is_sum_of(found->frame.registers[MIPS_SP], MIPS_SP))
        return true;
    if (pc & MIPS16_BIT)
        return grows_later(code, pc);
    return found->has_frame_pointer &&
           (!has_lost_s8 || found->passed_opening || grows_later(code, pc));
}

bool mips_undo_prologue(const struct mips_code *code, struct mips_state *state, bool has_lost_s8)
{
    struct prologue found;
    found.grows = found.has_frame_pointer = found.passed_opening = false;
    if (!find_prologue(code, state->pc, &found))
        return false;
    const struct mips_value *at_call = found.frame.registers;
    uint8_t fp = state->pc & MIPS16_BIT ? MIPS_S1 : MIPS_S8;
    bool has_fp = mips_is_sum_of(at_call[fp], MIPS_SP) &&
                  needs_frame_pointer(code, state->pc, &found, has_lost_s8);
    state->registers[MIPS_SP].is_circumstantial |= has_lost_s8;
    uint8_t base = has_fp ? fp : MIPS_SP;
    bool is_another_functions =
        found.passed_opening && !has_fp && at_call[base].offset > -ONE_STEP_FRAME;
    if (!mips_is_sum_of(at_call[base], MIPS_SP) || is_another_functions)
        return false;
    struct mips_instruction instruction = {MIPS_ADD_CONSTANT, .result = MIPS_SP, .left = base,
                                           .constant =
                                               (int32_t)(0U - (uint32_t)at_call[base].offset)};
    mips_state_run(state, &instruction);
    for (uint8_t number = MIPS_A0; number < UNWIND_REGISTERS; number++) {
        const struct mips_slot *slot = mips_saved_slot(&found.frame, number);
        if (slot)
            mips_state_run(state,
                           &(struct mips_instruction){MIPS_LOAD, .result = number, .left = MIPS_SP,
                                                      .constant = slot->address.offset});
    }
    return true;
}
