/* A cache of a thread's recurring stacks. Each has a trail (unwind/trail.h), which recognises it
 * without a walk. A zeroed table is empty. Signal-safe.
 *
 * Many stacks share a leaf and a stack pointer. When a trail does not match, the first word that
 * differs is hashed into the key of the next stack to try, as in a trie.
 *
 * A training loop meets hundreds of deep stacks in the same order each time, and between two of
 * them the program pushes this table out of the CPU's caches. So each stack remembers its
 * successor, which is fetched ahead of time and tried first. */
#pragma once

#include "base/hash.h"
#include "record/agent/probe.h"
#include "unwind/trail.h"

#define KNOWN_SLOTS 4096
#define KNOWN_CELLS (64 * 1024UL)
#define KNOWN_OWN_BYTES (448 * 1024UL)
#define KNOWN_CANDIDATE_BITS 32768
#define KNOWN_JOINS 4096
#define KNOWN_JOIN_WAYS 4
#define KNOWN_MOST_HOPS 8

struct __attribute__((may_alias)) known_stack {
    uint32_t key;
    uint32_t node;   /* 0 if the stack includes interpreted frames */
    uint32_t serial; /* unique to this stack */
};

/* A whole stack: a native one, with the interpreted frames that it runs, if any. */
struct known_join {
    uint32_t check; /* the high half of a hash of all frames, whose low half chooses the set */
    uint32_t node;
    uint16_t confirmations;
    uint16_t stack;      /* the native one's index in the cells */
    uint16_t next;       /* the index of the join that last followed this one */
    uint16_t next_stack; /* and a copy of its `stack`, which saves a load from far away */
};

struct known_cell {
    uintptr_t words[SERVES_TRAINING ? 4 : 2];
};

struct known_stacks {
    uint32_t generation; /* modules_generation; trails depend on it and on `stack_top` */
    uintptr_t stack_top;
    struct known_cell *more_cells; /* KNOWN_CELLS, once a loop has outgrown `own_cells` */
    uint32_t serials;
    uint32_t used;
    uint32_t last_join;
    uint32_t join_misses;
    uint32_t candidate_count;
    uint16_t slots[KNOWN_SLOTS];                    /* a stack's index in the cells, or 0 */
    uint32_t candidates[KNOWN_CANDIDATE_BITS / 32]; /* a bit for each node that was seen once */
    _Alignas(64) struct known_join joins[KNOWN_JOINS];
    /* Holds each stack, followed by its trail. When it is full, the whole cache is cleared. */
    struct known_cell own_cells[KNOWN_OWN_BYTES / sizeof(struct known_cell)];
};

static inline struct known_cell *known_cells(const struct known_stacks *known)
{
    return SERVES_TRAINING && known->more_cells ? known->more_cells
                                                : (struct known_cell *)known->own_cells;
}

struct stack_search {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    uint32_t key; /* after a miss: the key to add the stack under, or 0 if it cannot be added */
};

#define KNOWN_HEADER_CELLS \
    ((sizeof(struct known_stack) + sizeof(struct known_cell) - 1) / sizeof(struct known_cell))

static inline struct unwind_trail *known_stack_trail(const struct known_stack *stack)
{
    return (struct unwind_trail *)((struct known_cell *)stack + KNOWN_HEADER_CELLS);
}

/* A key has two slots, side by side. */
static inline const struct known_stack *known_stacks_at(const struct known_stacks *known,
                                                        uint32_t key)
{
    for (uint32_t way = 0; way < 2; way++) {
        const struct known_stack *stack =
            (const void *)&known_cells(known)[known->slots[(key >> 1 ^ way) % KNOWN_SLOTS]];
        if (stack->key == key)
            return stack;
    }
    return NULL;
}

/* Returns the entry for the calling thread's current stack, or NULL. `hint` is any value that is
 * always the same for one stack; it spreads the keys. */
static inline __attribute__((always_inline)) const struct known_stack *
known_stacks_find(const struct known_stacks *known, struct stack_search *search, uintptr_t hint)
{
    uint32_t key = (uint32_t)hash_pair(search->sp, search->pc + hint) | 1;
    for (int hop = 0; hop < KNOWN_MOST_HOPS; hop++) {
        const struct known_stack *stack = known_stacks_at(known, key);
        search->key = stack ? 0 : key;
        const struct unwind_trail *trail = stack ? known_stack_trail(stack) : NULL;
        if (!trail || trail->sp != search->sp || trail->pc != search->pc)
            break;
        uintptr_t difference = search->fp;
        if (!trail->fp || trail->fp == search->fp) {
            uint32_t index = unwind_trail_follow(trail);
            if (index == trail->count)
                return stack;
            difference = unwind_trail_word(trail, index) + index;
        }
        key = (uint32_t)hash_pair(difference, key) | 1;
    }
    return NULL;
}

/* Returns the successor of the last stack, if its native part is the calling thread's; or NULL. */
static inline const struct known_stack *known_stacks_predict(const struct known_stacks *known,
                                                             const struct stack_search *search)
{
    uint16_t cell = known->joins[known->last_join].next_stack;
    const struct known_stack *stack = (const void *)&known_cells(known)[cell];
    const struct unwind_trail *trail = known_stack_trail(stack);
    return cell && trail->sp == search->sp && trail->pc == search->pc &&
                   (!trail->fp || trail->fp == search->fp) &&
                   unwind_trail_follow(trail) == trail->count
               ? stack
               : NULL;
}

/* Returns the entry for that hash. If it had to be made, its node is 0. */
struct known_join *known_stacks_join(struct known_stacks *known, const struct known_stack *stack,
                                     uint64_t hash);

/* Makes `join` the successor of the last stack, and starts to fetch its own successor. */
void known_stacks_advance(struct known_stacks *known, const struct known_join *join);

void known_stacks_clear(struct known_stacks *known);

/* Unmaps `more_cells`. The table must be zeroed before any further use. */
void known_stacks_release(struct known_stacks *known);

/* Adds a stack the second time that it is offered, since a trail costs as much as a walk. `target`
 * is for unwind_trail_record(). */
void known_stacks_offer(struct known_stacks *known, uint32_t key, uint32_t node,
                        bool is_interpreted, const struct unwind_target *target,
                        const struct unwind_registers *registers);
