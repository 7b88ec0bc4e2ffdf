#include "analysis/gpu/operators.h"

#include "analysis/gpu/gpu.h"
#include "model/pytorch.h"

void operators_deinit(struct operators *operators)
{
    VECTOR_FREE(&operators->all);
    VECTOR_FREE(&operators->modules);
}

static struct operator_row *add(operator_list *list, struct map *index,
                                const struct recording *recording, uint32_t name,
                                const struct gpu_work *work)
{
    struct operator_row *row = VECTOR_ENTRY(
        list, index, name, 0,
        (struct operator_row){recording_text(recording, name), .stack = work->stack, work->api});
    row->calls += work->calls;
    row->total_ns += work->total_ns;
    row->backward_ns += recording->stacks.items[work->stack].is_backward ? work->total_ns : 0;
    return row;
}

/* The class whose forward() is the stack's leaf, as a string; or 0. */
static uint32_t class_of(struct frames *frames, uint32_t stack)
{
    frame_list list = {0};
    frames_at_place(frames, frames->recording->stacks.items[stack].place, &list);
    const struct function *function = frames_function(frames, list.items->function);
    VECTOR_FREE(&list);
    return function->class_size ? string_pool_add_bytes(&frames->recording->strings, function->name,
                                                        function->class_size - 1)
                                : 0;
}

/* A class that is nested in itself counts once. */
static void add_modules(struct operators *operators, struct map *index, struct frames *frames,
                        const struct gpu_work *work)
{
    const struct recording *recording = frames->recording;
    struct map seen = {0};
    for (uint32_t stack = work->stack; (stack = pytorch_module_in(recording, stack));
         stack = recording->stacks.items[stack].callers) {
        uint32_t name = class_of(frames, stack);
        size_t inner = seen.count;
        if (name && map_intern(&seen, name, 0, inner + 1) > inner)
            add(&operators->modules, index, recording, name, work)->self_ns +=
                inner ? 0 : work->total_ns;
    }
    map_deinit(&seen);
}

DEFINE_ORDER(compare_rows, struct operator_row, DOWN(total_ns) ?: strcmp(a->name, b->name))

void operators_sum(struct operators *operators, const struct gpu_profile *gpu,
                   struct frames *frames)
{
    struct map operator_index = {0};
    struct map module_index = {0};
    VECTOR_EACH(work, &gpu->work) {
        uint32_t name = pytorch_inner_operator(frames->recording, work->stack);
        if (name)
            add(&operators->all, &operator_index, frames->recording, name, work);
        add_modules(operators, &module_index, frames, work);
    }
    map_deinit(&operator_index);
    map_deinit(&module_index);
    VECTOR_SORT(&operators->all, compare_rows);
    VECTOR_SORT(&operators->modules, compare_rows);
}
