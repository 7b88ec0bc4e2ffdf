/* Runs MIPS instructions symbolically: values are in terms of the registers at the start. */
#pragma once

#include "unwind/arch/mips.h"

#define MIPS_MOST_SLOTS 18

struct mips_value {
    enum __attribute__((packed)) {
        VALUE_UNKNOWN,
        VALUE_SUM,    /* `base` as it was at the start, plus `offset`; a constant if MIPS_ZERO */
        VALUE_LOADED, /* the word in memory at that sum */
    } kind;
    uint8_t base;
    bool is_circumstantial; /* depends on a register's actual value, so not cacheable */
    int32_t offset;
};

struct mips_state {
    uint64_t pc;
    uint64_t block;                        /* where the straight-line code up to pc begins */
    const struct unwind_registers *actual; /* the registers at the start, or NULL */
    bool has_lost_ra;                      /* a call clobbered ra, and nothing has set it since */
    struct mips_value registers[UNWIND_REGISTERS];
    /* The stack slots in which the path has stored the caller's registers or a return address. */
    unsigned slot_count;
    struct mips_slot {
        struct mips_value address;
        struct mips_value value;
    } slots[MIPS_MOST_SLOTS];
};

void mips_state_init(struct mips_state *state, uint64_t pc, const struct unwind_registers *actual);

/* Runs an instruction that does not transfer control. Returns false if the state can no longer be
 * trusted. */
bool mips_state_run(struct mips_state *state, const struct mips_instruction *instruction);

/* Applies a call's effect: the caller-saved registers and ra become unknown. */
void mips_state_call(struct mips_state *state);

static inline bool mips_is_sum_of(struct mips_value value, unsigned base)
{
    return value.kind == VALUE_SUM && value.base == base;
}
