/* MIPS: o32 and n64, with MIPS16e. An odd code address is in MIPS16e code. */
#pragma once

#include "base/macros.h"
#include "unwind/cfi.h"

enum mips_register {
    MIPS_ZERO,
    MIPS_V0 = 2,
    MIPS_A0 = 4,
    MIPS_T7 = 15,
    MIPS_S0,
    MIPS_S1,
    MIPS_S2,
    MIPS_T8 = 24,
    MIPS_T9,
    MIPS_GP = 28,
    MIPS_SP,
    MIPS_S8,
    MIPS_RA,
};

#define MIPS_PRESERVED (0xffU << MIPS_S0 | 1U << MIPS_S8)
#define MIPS_ARGUMENTS (0xfU << MIPS_A0)
#define MIPS16_BIT 1
#define MIPS_MOST_JUMPS 4

/* What an instruction does, as far as a frame can depend on it. */
enum __attribute__((packed)) mips_action {
    MIPS_INVALID,
    MIPS_CLOBBER,      /* `result` gets an unknown value; MIPS_ZERO if none matters */
    MIPS_ADD_CONSTANT, /* result = left + constant */
    MIPS_OR_CONSTANT,
    MIPS_AND_CONSTANT,
    MIPS_SHIFT_LEFT,
    MIPS_ADD, /* result = left + right */
    MIPS_SUBTRACT,
    MIPS_LOAD,      /* result = the whole register at left + constant */
    MIPS_STORE,     /* stores the whole of `right` at left + constant */
    MIPS_LOAD_PART, /* this and the next move `part_size` bytes */
    MIPS_STORE_PART,
    MIPS_SAVE, /* MIPS16e: `saved` go below the stack pointer, which then drops by `constant` */
    MIPS_RESTORE,
    /* The rest transfer control. `target` is 0 if the destination is in register `left`. */
    MIPS_BRANCH,
    MIPS_JUMP,
    MIPS_CALL,
    MIPS_TRAP,
};

struct mips_instruction {
    enum mips_action action;
    uint8_t size;
    uint8_t result;
    uint8_t left;
    uint8_t right;
    bool has_delay_slot;
    bool is_likely; /* its delay slot runs only if it is taken */
    uint8_t part_size : 4;
    bool is_signed : 1;
    int32_t constant;
    uint32_t saved;
    uint64_t target;
};

struct mips_jumps {
    unsigned count;
    struct mips_jump {
        uint64_t from;
        uint64_t to;
    } list[MIPS_MOST_JUMPS];
};

struct mips_code {
    struct unwind_view view;
    bool big_endian;
    unsigned word_size;
};

/* `size` is 2 or 4. Returns false if the address is outside the code. */
static inline bool mips_fetch(const struct mips_code *code, uint64_t address, unsigned size,
                              uint32_t *bits)
{
    uint64_t offset = address - code->view.address;
    bool is_swapped = code->big_endian != HOST_IS_BIG_ENDIAN;
    uint16_t half;
    *bits = 0;
    if (offset >= code->view.size || (size_t)(code->view.size - offset) < size)
        return false;
    if (size == sizeof half) {
        __builtin_memcpy(&half, code->view.data + offset, sizeof half);
        *bits = is_swapped ? __builtin_bswap16(half) : half;
    } else {
        __builtin_memcpy(bits, code->view.data + offset, sizeof *bits);
        *bits = is_swapped ? __builtin_bswap32(*bits) : *bits;
    }
    return true;
}

static inline int32_t mips_signed(uint32_t value, unsigned bits)
{
    return (int32_t)(value << (32 - bits)) >> (32 - bits);
}

static inline bool mips_opens_frame(const struct mips_instruction *instruction)
{
    return instruction->action == MIPS_SAVE ||
           (instruction->action == MIPS_ADD_CONSTANT && instruction->result == MIPS_SP &&
            instruction->left == MIPS_SP && instruction->constant < 0);
}

/* Goes by sp alone. A load of ra is no sign of an epilogue: ra may be a scratch register, or the
 * load may be in the delay slot of a branch to a call. */
static inline bool mips_closes_frame(const struct mips_instruction *instruction)
{
    if (instruction->result != MIPS_SP)
        return instruction->action == MIPS_RESTORE;
    return instruction->action == MIPS_ADD_CONSTANT
               ? instruction->left != MIPS_SP || instruction->constant > 0
               : instruction->action == MIPS_ADD &&
                     (instruction->left == MIPS_S8 || instruction->right == MIPS_S8);
}

static inline bool mips_sets_up_gp(const struct mips_instruction *instruction)
{
    return instruction->action == MIPS_ADD && instruction->result == MIPS_GP &&
           instruction->right == MIPS_T9;
}

/* Whether a file with these flags has microMIPS or release 6 code at `pc`. */
bool mips_is_unsupported(uint32_t elf_flags, uint64_t pc);

struct mips_instruction mips_decode(const struct mips_code *code, uint64_t address);
struct mips_instruction mips16_decode(const struct mips_code *code, uint64_t address);

/* Returns the address of the call that returns to `address`, or 0. */
uint64_t mips_call_before(const struct mips_code *code, uint64_t address);

/* Whether the jump via register `through` uses a jump table: PIC code adds gp to the entry. */
bool mips_follows_table(const struct mips_code *code, uint64_t jump, unsigned through);

/* Returns the indirect jumps, with targets, that the thread will take before any branch or call. */
struct mips_jumps mips_preview_jumps(struct unwind_target *target, const struct mips_code *code,
                                     const struct unwind_registers *registers);

/* `block` is straight-line code later in the function that ends in a jump through a table. Returns
 * the jump's target for case `index`, or 0. */
uint64_t mips_preview_case(struct unwind_target *target, const struct mips_code *code,
                           const struct unwind_registers *registers, uint64_t block,
                           unsigned index);

/* As `infer_row` of struct unwind_arch. */
enum unwind_inference mips_infer_row(struct unwind_target *target, const struct mips_code *code,
                                     const struct unwind_registers *registers, bool interrupted,
                                     unsigned attempt, struct cfi_row *row);
