/* Runs MIPS instructions on values that are known only in terms of the registers at the start. */
#pragma once

#include "unwind/arch/mips.h"

#define MIPS_MOST_SLOTS 18

struct mips_value {
    enum __attribute__((packed)) {
        VALUE_UNKNOWN,
        VALUE_SUM,    /* `base` as it was at the start, plus `offset`; a constant if MIPS_ZERO */
        VALUE_LOADED, /* what was at that sum */
    } kind;
    uint8_t base;
    bool is_circumstantial; /* it took a register's actual value to work it out */
    int32_t offset;
};

struct mips_state {
    uint64_t pc;
    uint64_t block;                        /* from where the path has run straight to the pc */
    const struct unwind_registers *actual; /* the registers at the start, or NULL */
    bool has_lost_ra;                      /* to a call, and has not set it since */
    struct mips_value registers[UNWIND_REGISTERS];
    /* What has been stored of the caller's registers, and of return addresses. */
    unsigned slot_count;
    struct mips_slot {
        struct mips_value address;
        struct mips_value value;
    } slots[MIPS_MOST_SLOTS];
};

void mips_state_init(struct mips_state *state, uint64_t pc, const struct unwind_registers *actual);

/* For any instruction that leaves the flow alone. Returns false if the state can no longer be
 * trusted. */
bool mips_state_run(struct mips_state *state, const struct mips_instruction *instruction);

/* What a call does to its caller. */
void mips_state_call(struct mips_state *state);

static inline bool mips_is_sum_of(struct mips_value value, unsigned base)
{
    return value.kind == VALUE_SUM && value.base == base;
}
