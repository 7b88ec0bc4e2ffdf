/* The stacks that a thread keeps coming back to, each with the trail that tells it without a walk.
 * A zeroed table is empty. Signal-safe. */
#pragma once

#include "base/hash.h"
#include "unwind/trail.h"

#define KNOWN_SETS 128
#define KNOWN_WAYS 4
#define KNOWN_STACKS (KNOWN_SETS * KNOWN_WAYS)
#define KNOWN_CANDIDATES 1024
#define KNOWN_JOINS 2048

struct known_stack {
    uint32_t node;       /* 0 if an interpreter's frames come into it */
    uint32_t serial;     /* differs for each trail */
    uint32_t next;       /* the index of the one that came after it last time */
    uint32_t generation; /* of the modules */
    uintptr_t stack_top;
    struct unwind_trail trail;
};

struct known_stacks {
    uint32_t last;
    uint32_t serials;
    /* Entries are handed out as needed, so that a thread with few stacks touches few pages. Ways
     * hold 1 + an index, the last one used first. */
    uint32_t used;
    uint16_t sets[KNOWN_SETS][KNOWN_WAYS];
    uint32_t candidates[KNOWN_CANDIDATES]; /* nodes that have come once */
    /* A known stack with an interpreter's frames: their hash, and the node of the whole. */
    struct known_join {
        uint64_t hash;
        uint32_t node;
    } joins[KNOWN_JOINS];
    struct known_stack all[KNOWN_STACKS];
};

/* Where a stack is looked for. */
struct stack_clue {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    uintptr_t hint; /* anything that the stack determines, and that tells it from others */
    uintptr_t stack_top;
    uint32_t generation;
};

static inline uint16_t *known_stacks_set(struct known_stacks *known, const struct stack_clue *clue)
{
    return known->sets[hash_pair(clue->sp, clue->hint) % KNOWN_SETS];
}

static inline bool known_stack_holds(const struct known_stack *stack, const struct stack_clue *clue)
{
    return stack->generation == clue->generation && stack->stack_top == clue->stack_top &&
           unwind_trail_holds(&stack->trail, clue->pc, clue->sp, clue->fp);
}

/* Returns the calling thread's present stack, or NULL. */
static inline __attribute__((always_inline)) const struct known_stack *
known_stacks_find(struct known_stacks *known, const struct stack_clue *clue)
{
    struct known_stack *last = &known->all[known->last];
    if (!clue->hint && known_stack_holds(&known->all[last->next], clue))
        return &known->all[known->last = last->next];
    uint16_t *set = known_stacks_set(known, clue);
    for (size_t way = 0; way < KNOWN_WAYS && set[way]; way++) {
        uint16_t number = set[way];
        if (!known_stack_holds(&known->all[number - 1], clue))
            continue;
        for (; way; way--)
            set[way] = set[way - 1];
        set[0] = number;
        return &known->all[known->last = last->next = number - 1U];
    }
    return NULL;
}

/* A trail costs as much as a walk, so only a stack that has come before gets one. `target` is for
 * unwind_trail_record(). */
void known_stacks_offer(struct known_stacks *known, const struct stack_clue *clue, uint32_t node,
                        bool is_interpreted, const struct unwind_target *target,
                        const struct unwind_registers *registers);
