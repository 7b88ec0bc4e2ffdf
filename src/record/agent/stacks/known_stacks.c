#include "record/agent/stacks/known_stacks.h"

#include "base/macros.h"
#include "record/agent/own_memory.h"

#include <string.h>

#define CACHE_LINE 64
#define USUAL_TRAIL_BYTES 512

static uint32_t cells_for(size_t trail_words)
{
    size_t bytes = sizeof(struct unwind_trail) + trail_words * sizeof(struct trail_word);
    return (uint32_t)(KNOWN_HEADER_CELLS +
                      (bytes + sizeof(struct known_cell) - 1) / sizeof(struct known_cell));
}

void known_stacks_clear(struct known_stacks *known)
{
    if (known->used) {
        memset(known->slots, 0, sizeof known->slots);
        memset(known->joins, 0, sizeof known->joins);
    }
    known->used = 0;
}

void known_stacks_release(struct known_stacks *known)
{
    if (known->more_cells)
        own_memory_unmap(known->more_cells, KNOWN_CELLS * sizeof *known->more_cells);
}

struct known_join *known_stacks_join(struct known_stacks *known, const struct known_stack *stack,
                                     uint64_t hash)
{
    struct known_join *set = &known->joins[hash * KNOWN_JOIN_WAYS % KNOWN_JOINS];
    struct known_join *spare = &set[known->join_misses % KNOWN_JOIN_WAYS];
    uint16_t cell = (uint16_t)((const struct known_cell *)stack - known_cells(known));
    uint32_t check = (uint32_t)(hash >> 32);
    for (struct known_join *join = set; join < set + KNOWN_JOIN_WAYS; join++) {
        if (join->check == check && join->stack == cell)
            return join;
        spare = join->stack ? spare : join;
    }
    known->join_misses++;
    *spare = (struct known_join){.check = check, .stack = cell};
    return spare;
}

void known_stacks_advance(struct known_stacks *known, const struct known_join *join)
{
    struct known_join *last = &known->joins[known->last_join];
    known->last_join = last->next = (uint16_t)(join - known->joins);
    last->next_stack = join->stack;
    const char *start = (const char *)&known_cells(known)[join->next_stack];
    for (size_t at = 0; at < USUAL_TRAIL_BYTES; at += CACHE_LINE)
        __builtin_prefetch(start + at, 0, 2);
    __builtin_prefetch(&known->joins[join->next], 0, 2);
}

/* Returns whether the node was offered before. Old candidates are forgotten, so that stacks that
 * never recur do not fill the set. */
static bool take_candidate(struct known_stacks *known, uint32_t node)
{
    if (++known->candidate_count % (KNOWN_CANDIDATE_BITS / 8) == 0)
        memset(known->candidates, 0, sizeof known->candidates);
    uint32_t *word = &known->candidates[node % KNOWN_CANDIDATE_BITS / 32];
    *word ^= 1U << node % 32;
    return !(*word >> node % 32 & 1);
}

/* A stack for which no trail can be recorded is stored too, so that it is not tried again. */
void known_stacks_offer(struct known_stacks *known, uint32_t key, uint32_t node,
                        bool is_interpreted, const struct unwind_target *target,
                        const struct unwind_registers *registers)
{
    if (!take_candidate(known, node))
        return;
    if (known->used + 1 + cells_for(TRAIL_MAX_WORDS) >=
        (known->more_cells ? KNOWN_CELLS : COUNT_OF(known->own_cells))) {
        /* Only threads that predict: the heap's many stacks would grow it on every thread. */
        if (SERVES_TRAINING && known->last_join && !known->more_cells)
            known->more_cells = own_memory_map(KNOWN_CELLS * sizeof *known->more_cells);
        known_stacks_clear(known);
    }
    uint32_t start = known->used + 1;
    struct known_stack *stack = (void *)&known_cells(known)[start];
    *stack = (struct known_stack){key, is_interpreted ? 0 : node, ++known->serials};
    struct unwind_trail *trail = known_stack_trail(stack);
    unwind_trail_record(trail, target, registers);
    known->used += cells_for(trail->sp ? trail->count : 0);

    uint16_t *first = &known->slots[(key >> 1) % KNOWN_SLOTS];
    uint16_t *second = &known->slots[(key >> 1 ^ 1) % KNOWN_SLOTS];
    *(*first > *second ? second : first) = (uint16_t)start;
}
