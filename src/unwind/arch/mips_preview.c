/* Emulates the next few instructions of an interrupted thread with its real register values, to
 * learn where a jump through a table will go. */
#include "unwind/arch/mips.h"

#define MOST_INSTRUCTIONS 64
#define MOST_STORES 24
#define LARGEST_ENTRY_SHIFT 3
#define CASE_REACH (256 * 1024UL)

struct preview {
    struct unwind_target *target;
    struct unwind_registers registers;
    uint64_t mask;
    unsigned store_count;
    struct store {
        uint64_t address;
        uint64_t value;
        uint8_t size;
        bool is_known;
    } stores[MOST_STORES];
};

static bool load(const struct preview *preview, uint64_t address, unsigned size, uint64_t *value)
{
    for (const struct store *store = preview->stores + preview->store_count;
         store-- > preview->stores;) {
        if (address - store->address < store->size || store->address - address < size) {
            *value = store->value & UINT64_MAX >> (64 - 8 * size);
            return store->is_known && store->address == address && store->size == size;
        }
    }
    return unwind_read(preview->target, address, size, value);
}

/* Returns false if the result is not known. */
static bool evaluate(const struct preview *preview, const struct mips_instruction *instruction,
                     uint64_t *result)
{
    uint64_t left = preview->registers.values[instruction->left];
    uint64_t right = preview->registers.values[instruction->right];
    uint64_t constant = (uint64_t)instruction->constant;
    uint64_t sum = (left + constant) & preview->mask;
    switch (instruction->action) {
    case MIPS_ADD_CONSTANT:
    case MIPS_ADD:
        *result = sum + right;
        return true;
    case MIPS_SUBTRACT:
        *result = left - right;
        return true;
    case MIPS_OR_CONSTANT:
        *result = left | constant;
        return true;
    case MIPS_AND_CONSTANT:
        *result = left & constant;
        return true;
    case MIPS_SHIFT_LEFT:
        *result = left << constant;
        return true;
    case MIPS_LOAD:
        return load(preview, sum, preview->target->arch->word_size, result);
    case MIPS_LOAD_PART:
        if (!load(preview, sum, instruction->part_size, result))
            return false;
        if (instruction->is_signed)
            *result = (uint64_t)mips_signed((uint32_t)*result, instruction->part_size * 8U);
        return true;
    default:
        return false;
    }
}

static void run(struct preview *preview, const struct mips_instruction *instruction)
{
    struct unwind_registers *registers = &preview->registers;
    bool has_left = registers_have(registers, instruction->left);
    uint64_t result;
    if ((instruction->action == MIPS_STORE || instruction->action == MIPS_STORE_PART) && has_left)
        preview->stores[preview->store_count++] = (struct store){
            (registers->values[instruction->left] + (uint64_t)instruction->constant) &
                preview->mask,
            registers->values[instruction->right],
            instruction->part_size ? instruction->part_size
                                   : (uint8_t)preview->target->arch->word_size,
            registers_have(registers, instruction->right)};
    if (instruction->action == MIPS_SAVE || instruction->action == MIPS_RESTORE)
        registers->known &=
            ~(instruction->action == MIPS_SAVE ? 0 : instruction->saved) & ~(1U << MIPS_SP);
    if (instruction->result == MIPS_ZERO)
        return;
    if (has_left && registers_have(registers, instruction->right) &&
        evaluate(preview, instruction, &result))
        registers_set(registers, instruction->result, result & preview->mask);
    else
        registers->known &= ~(1U << instruction->result);
}

struct mips_jumps mips_preview_jumps(struct unwind_target *target, const struct mips_code *code,
                                     const struct unwind_registers *registers)
{
    struct preview preview = {target, *registers, code->word_size == 8 ? UINT64_MAX : UINT32_MAX};
    registers_set(&preview.registers, MIPS_ZERO, 0);
    struct mips_jumps jumps = {0};
    uint64_t pc = registers->pc;
    for (unsigned steps = 0; steps < MOST_INSTRUCTIONS && jumps.count < MIPS_MOST_JUMPS &&
                             preview.store_count < MOST_STORES;
         steps++) {
        struct mips_instruction instruction = mips_decode(code, pc);
        bool is_jump = instruction.action == MIPS_JUMP;
        if (is_jump && !instruction.target && instruction.left != MIPS_RA &&
            registers_have(&preview.registers, instruction.left)) {
            instruction.target = preview.registers.values[instruction.left];
            jumps.list[jumps.count++] = (struct mips_jump){pc, instruction.target};
        }
        if (is_jump ? !instruction.target
                    : instruction.action == MIPS_INVALID || instruction.action >= MIPS_BRANCH)
            break;
        struct mips_instruction effect =
            instruction.has_delay_slot ? mips_decode(code, pc + instruction.size) : instruction;
        run(&preview, &effect);
        pc = is_jump ? instruction.target : pc + instruction.size;
    }
    return jumps;
}

uint64_t mips_preview_case(struct unwind_target *target, const struct mips_code *code,
                           const struct unwind_registers *registers, uint64_t block, unsigned index)
{
    struct preview preview = {target, *registers, code->word_size == 8 ? UINT64_MAX : UINT32_MAX};
    registers_set(&preview.registers, MIPS_ZERO, 0);
    bool has_index = false;
    uint64_t pc = block;
    for (unsigned steps = 0; steps < MOST_INSTRUCTIONS && preview.store_count < MOST_STORES;
         steps++) {
        struct mips_instruction instruction = mips_decode(code, pc);
        if (instruction.action >= MIPS_BRANCH) {
            uint64_t address = preview.registers.values[instruction.left];
            bool is_known = has_index && registers_have(&preview.registers, instruction.left);
            return is_known && address - pc + CASE_REACH < 2 * CASE_REACH ? address : 0;
        }
        run(&preview, &instruction);
        if (instruction.action == MIPS_SHIFT_LEFT && instruction.result &&
            instruction.constant <= LARGEST_ENTRY_SHIFT) {
            registers_set(&preview.registers, instruction.result, index << instruction.constant);
            has_index = true;
        }
        pc += instruction.size;
    }
    return 0;
}
