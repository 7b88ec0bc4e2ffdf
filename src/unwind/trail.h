/* The words that decided a walk. From the same instruction and stack pointer, a stack that still
 * holds them is the same stack. Checking that is several times faster than walking again, since no
 * step waits for the one before. For the calling process only. Signal-safe. */
#pragma once

#include "unwind/machine.h"

#define TRAIL_MAX_WORDS 160

struct unwind_trail {
    uintptr_t pc;
    uintptr_t sp; /* 0 if there is no trail */
    uintptr_t fp; /* 0 unless the first frame pointer mattered */
    uint32_t count;
    struct trail_word {
        const uintptr_t *address;
        uintptr_t value;
    } words[TRAIL_MAX_WORDS];
};

/* Leaves no trail unless cached rules lead all the way to the root, within `target->stack`. */
void unwind_trail_record(struct unwind_trail *trail, const struct unwind_target *target,
                         const struct unwind_registers *start);

/* The code's rules and the extent of the stack must not have changed. */
static inline bool unwind_trail_holds(const struct unwind_trail *trail, uintptr_t pc, uintptr_t sp,
                                      uintptr_t fp)
{
    if (trail->sp != sp || trail->pc != pc || (trail->fp && trail->fp != fp))
        return false;
    const struct trail_word *end = trail->words + trail->count;
#pragma GCC unroll 4
    for (const struct trail_word *word = trail->words; word < end; word++)
        if (*word->address != word->value)
            return false;
    return true;
}
