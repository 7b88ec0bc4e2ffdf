#include "analysis/operators.h"

#include "base/text.h"
#include "model/pytorch.h"

void operators_deinit(struct operators *operators)
{
    VECTOR_FREE(&operators->all);
    VECTOR_FREE(&operators->modules);
    map_deinit(&operators->index);
    map_deinit(&operators->module_index);
}

bool operators_are_possible(const struct recording *recording)
{
    VECTOR_EACH(module, &recording->modules)
        if (text_starts_with(text_basename(recording_text(recording, module->path)), "libtorch"))
            return true;
    return false;
}

static struct operator_row *add(operator_list *list, struct map *index,
                                const struct recording *recording, uint32_t name,
                                const struct operator_work *work)
{
    struct operator_row *row =
        VECTOR_ENTRY(list, index, name, 0,
                     (struct operator_row){recording_text(recording, name), .longest = *work});
    row->count += work->count;
    row->total_ns += work->ns;
    row->backward_ns += recording->stacks.items[work->stack].is_backward ? work->ns : 0;
    if (work->ns > row->longest.ns)
        row->longest = *work;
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

void operators_add(struct operators *operators, struct frames *frames, struct operator_work work)
{
    struct recording *recording = frames->recording;
    uint32_t name = pytorch_inner_operator(recording, work.stack);
    if (name)
        add(&operators->all, &operators->index, recording, name, &work);
    /* A class that is nested in itself counts once. */
    struct map seen = {0};
    for (uint32_t stack = work.stack; (stack = pytorch_module_in(recording, stack));
         stack = recording->stacks.items[stack].callers) {
        size_t inner = seen.count;
        name = class_of(frames, stack);
        if (name && map_intern(&seen, name, 0, inner + 1) > inner)
            add(&operators->modules, &operators->module_index, recording, name, &work)->self_ns +=
                inner ? 0 : work.ns;
    }
    map_deinit(&seen);
}

DEFINE_ORDER(compare_rows, struct operator_row, DOWN(total_ns) ?: strcmp(a->name, b->name))

void operators_finish(struct operators *operators)
{
    VECTOR_SORT(&operators->all, compare_rows);
    VECTOR_SORT(&operators->modules, compare_rows);
}
