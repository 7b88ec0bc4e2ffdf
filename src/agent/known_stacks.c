#include "agent/known_stacks.h"

void known_stacks_offer(struct known_stacks *known, const struct stack_clue *clue, uint32_t node,
                        bool is_interpreted, const struct unwind_target *target,
                        const struct unwind_registers *registers)
{
    uint32_t *candidate = &known->candidates[node % KNOWN_CANDIDATES];
    bool came_before = *candidate == node;
    *candidate = came_before ? 0 : node;
    if (!came_before)
        return;
    uint16_t *set = known_stacks_set(known, clue);
    uint16_t number = set[KNOWN_WAYS - 1] ? set[KNOWN_WAYS - 1] : (uint16_t)++known->used;
    for (size_t way = KNOWN_WAYS - 1; way; way--)
        set[way] = set[way - 1];
    set[0] = number;

    struct known_stack *stack = &known->all[number - 1];
    stack->node = is_interpreted ? 0 : node;
    stack->serial = ++known->serials;
    stack->generation = clue->generation;
    stack->stack_top = clue->stack_top;
    unwind_trail_record(&stack->trail, target, registers);
    known->last = known->all[known->last].next = number - 1U;
}
