/* A cache of a thread's recurring stacks. Each has a trail (unwind/trail.h), which recognises it
 * without a walk. A zeroed table is empty. Signal-safe.
 *
 * Many stacks share a leaf and a stack pointer. When a trail does not match, the first word that
 * differs is hashed into the key of the next stack to try, as in a trie. */
#pragma once

#include "base/hash.h"
#include "unwind/trail.h"

#define KNOWN_SLOTS 4096
#define KNOWN_WORDS (64 * 1024)
#define KNOWN_CANDIDATES 1024
#define KNOWN_JOINS 2048
#define KNOWN_MOST_HOPS 8

struct __attribute__((may_alias)) known_stack {
    uint32_t key;
    uint32_t node;   /* 0 if the stack includes interpreted frames */
    uint32_t serial; /* unique to this stack */
};

struct known_stacks {
    uint32_t generation; /* modules_generation; trails depend on it and on `stack_top` */
    uintptr_t stack_top;
    uint32_t serials;
    uint32_t used;
    uint16_t slots[KNOWN_SLOTS];           /* a stack's index in `words`, or 0 */
    uint32_t candidates[KNOWN_CANDIDATES]; /* nodes that have been seen once */
    /* For stacks with interpreted frames: maps a hash of all frames to the whole stack's node. */
    struct known_join {
        uint64_t hash;
        uint32_t node;
        uint32_t confirmations;
    } joins[KNOWN_JOINS];
    /* Holds each stack, followed by its trail. When it is full, the whole cache is cleared. */
    uint64_t words[KNOWN_WORDS];
};

struct stack_search {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    uint32_t key; /* after a miss: the key to add the stack under, or 0 if it cannot be added */
};

#define KNOWN_HEADER_WORDS 2
_Static_assert(sizeof(struct known_stack) <= KNOWN_HEADER_WORDS * sizeof(uint64_t), "its size");

static inline struct unwind_trail *known_stack_trail(const struct known_stack *stack)
{
    return (struct unwind_trail *)((uint64_t *)stack + KNOWN_HEADER_WORDS);
}

/* A key has two slots, side by side. */
static inline const struct known_stack *known_stacks_at(const struct known_stacks *known,
                                                        uint32_t key)
{
    for (uint32_t way = 0; way < 2; way++) {
        const struct known_stack *stack =
            (const void *)&known->words[known->slots[(key >> 1 ^ way) % KNOWN_SLOTS]];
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
            difference = *trail->words[index].address + index;
        }
        key = (uint32_t)hash_pair(difference, key) | 1;
    }
    return NULL;
}

void known_stacks_clear(struct known_stacks *known);

/* Adds a stack the second time that it is offered, since a trail costs as much as a walk. `target`
 * is for unwind_trail_record(). */
void known_stacks_offer(struct known_stacks *known, uint32_t key, uint32_t node,
                        bool is_interpreted, const struct unwind_target *target,
                        const struct unwind_registers *registers);
