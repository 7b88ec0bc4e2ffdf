#include "store/folding.h"

#include "base/text.h"

/* A program may have Python linked into it. Its other code must stay. */
static bool is_interpreter(struct recording *recording, uint32_t place)
{
    const struct recorded_module *module =
        &recording->modules.items[recording->places.items[place].module];
    if (!(module->flags & MODULE_HAS_INTERPRETER))
        return false;
    const char *file = text_basename(recording_text(recording, module->path));
    if (text_starts_with(file, "python") || text_starts_with(file, "libpython"))
        return true;
    size_t count;
    const struct symbol *symbols = recording_symbols(recording, place, &count);
    const char *name = recording_text(recording, symbols[count - 1].name);
    return text_starts_with(name + (*name == '_'), "Py");
}

/* The root stays, since it shows that the stack is whole. */
static uint32_t fold(struct recording *recording, uint32_t stack)
{
    struct stack frame = recording->stacks.items[stack];
    if (!frame.callers)
        return stack;
    VECTOR_EXTEND(&recording->folded_stacks, (size_t)stack + 1);
    if (!recording->folded_stacks.items[stack]) {
        uint32_t folded = fold(recording, frame.callers);
        if (!is_interpreter(recording, frame.place))
            folded = recording_add_stack(recording, folded, frame.place);
        recording->folded_stacks.items[stack] = folded + 1;
    }
    return recording->folded_stacks.items[stack] - 1;
}

uint32_t folding_apply(struct recording *recording, uint32_t stack)
{
    return recording->stacks.items[stack].has_python ? fold(recording, stack) : stack;
}

uint32_t folding_keep_leaves(struct recording *recording, uint32_t stack)
{
    struct stack frame = recording->stacks.items[stack];
    if (!frame.has_python || recording->places.items[frame.place].kind == FRAME_PYTHON)
        return folding_apply(recording, stack);
    return recording_add_stack(recording, folding_keep_leaves(recording, frame.callers),
                               frame.place);
}
