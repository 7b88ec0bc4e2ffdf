#include "record/agent/stacks/known_stacks.h"

#include <string.h>

static uint32_t words_for(size_t trail_words)
{
    size_t bytes = sizeof(struct unwind_trail) + trail_words * sizeof(struct trail_word);
    return KNOWN_HEADER_WORDS + (uint32_t)(bytes / sizeof(uint64_t));
}

void known_stacks_clear(struct known_stacks *known)
{
    if (known->used)
        memset(known->slots, 0, sizeof known->slots);
    known->used = 0;
}

/* A stack for which no trail can be recorded is stored too, so that it is not tried again. */
void known_stacks_offer(struct known_stacks *known, uint32_t key, uint32_t node,
                        bool is_interpreted, const struct unwind_target *target,
                        const struct unwind_registers *registers)
{
    uint32_t *candidate = &known->candidates[node % KNOWN_CANDIDATES];
    bool came_before = *candidate == node;
    *candidate = came_before ? 0 : node;
    if (!came_before)
        return;
    if (known->used + 1 + words_for(TRAIL_MAX_WORDS) >= KNOWN_WORDS)
        known_stacks_clear(known);
    uint32_t start = known->used + 1;
    struct known_stack *stack = (void *)&known->words[start];
    *stack = (struct known_stack){key, is_interpreted ? 0 : node, ++known->serials};
    struct unwind_trail *trail = known_stack_trail(stack);
    unwind_trail_record(trail, target, registers);
    known->used += words_for(trail->sp ? trail->count : 0);

    uint16_t *first = &known->slots[(key >> 1) % KNOWN_SLOTS];
    uint16_t *second = &known->slots[(key >> 1 ^ 1) % KNOWN_SLOTS];
    *(*first > *second ? second : first) = (uint16_t)start;
}
