/* A trail lists the stack words that determined a walk. From the same pc and stack pointer, a stack
 * that still holds those words is the same stack. Comparing them is several times faster than
 * walking, since the loads are independent. For the calling process only. Signal-safe. */
#pragma once

#include "unwind/machine.h"

#define TRAIL_MAX_WORDS 512

struct __attribute__((may_alias)) unwind_trail {
    uintptr_t pc;
    uintptr_t sp; /* 0 if there is no trail */
    uintptr_t fp; /* the initial frame pointer, or 0 if the walk did not use it */
    uint32_t count;
    /* A loop's trails outgrow the CPU's caches, so they are kept small. The low 32 bits of two
     * different return addresses are as good as never the same. */
    struct trail_word {
        uint32_t offset; /* from `sp` */
        uint32_t value;
    } words[];
};

/* What the stack now holds in place of that word. */
static inline uint32_t unwind_trail_word(const struct unwind_trail *trail, uint32_t index)
{
    return (uint32_t) * (const uintptr_t *)(trail->sp + trail->words[index].offset);
}

/* Leaves no trail unless cached rules lead all the way to the root, within `target->stack`, which
 * starts at the stack pointer and is under 4 GiB. There must be room for TRAIL_MAX_WORDS. */
void unwind_trail_record(struct unwind_trail *trail, const struct unwind_target *target,
                         const struct unwind_registers *start);

/* Returns the index of the first word that has changed, or else the count. The instruction, the
 * stack pointer, the code's rules and the extent of the stack must be as they were. */
static inline uint32_t unwind_trail_follow(const struct unwind_trail *trail)
{
    uint32_t index = 0;
#pragma GCC unroll 4
    for (; index < trail->count; index++)
        if (unwind_trail_word(trail, index) != trail->words[index].value)
            break;
    return index;
}
