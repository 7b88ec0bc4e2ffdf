#include "store/nodes.h"

#include "base/text.h"
#include "store/imports.h"

void nodes_add(node_list *nodes, const struct recording *recording, uint32_t parent, uint32_t place)
{
    struct node node = parent ? nodes->items[parent - 1] : (struct node){0};
    /* No writer exceeds JOURNAL_MAX_DEPTH. A deeper node becomes a copy of its parent. */
    if (node.depth <= JOURNAL_MAX_DEPTH)
        node =
            (struct node){parent, place, .depth = node.depth + 1,
                          node.has_python || recording->places.items[place].kind == FRAME_PYTHON};
    *VECTOR_ADD(nodes) = node;
}

/* In a program that has Python linked into it, only Py* and _Py* functions are the interpreter. */
static bool is_interpreter(struct recording *recording, uint32_t place)
{
    const struct recorded_module *module =
        &recording->modules.items[recording->places.items[place].module];
    if (!(module->flags & MODULE_HAS_INTERPRETER))
        return false;
    if (recording_is_python(recording, module))
        return true;
    size_t count;
    const struct symbol *symbols = recording_symbols(recording, place, &count);
    const char *name = recording_text(recording, symbols[count - 1].name);
    return text_starts_with(name + (*name == '_'), "Py");
}

/* Never folds the root frame, since it shows that the stack is complete. */
static uint32_t add(struct recording *recording, uint32_t callers, uint32_t place, bool folds)
{
    if (folds && recording->places.items[place].kind == FRAME_PYTHON)
        return imports_add_stack(recording, callers, place);
    return folds && callers && is_interpreter(recording, place)
               ? callers
               : recording_add_stack(recording, callers, place);
}

static uint32_t stack_of(node_list *nodes, struct recording *recording, uint32_t number, bool folds)
{
    struct node *node = number ? &nodes->items[number - 1] : NULL;
    if (node && !node->stacks[folds])
        node->stacks[folds] =
            add(recording, stack_of(nodes, recording, node->parent, folds), node->place, folds);
    return node ? node->stacks[folds] : 0;
}

static uint32_t keep_leaves(node_list *nodes, struct recording *recording, uint32_t number)
{
    const struct node *node = &nodes->items[number - 1];
    if (recording->places.items[node->place].kind == FRAME_PYTHON)
        return stack_of(nodes, recording, number, true);
    return recording_add_stack(recording, keep_leaves(nodes, recording, node->parent), node->place);
}

uint32_t nodes_stack(node_list *nodes, struct recording *recording, uint32_t node, uint32_t leaf,
                     enum folding folding)
{
    if (!node || !nodes->items[node - 1].has_python)
        folding = FOLD_NOTHING;
    uint32_t stack = folding == FOLD_CALLERS
                         ? keep_leaves(nodes, recording, node)
                         : stack_of(nodes, recording, node, folding == FOLD_ALL);
    return leaf ? add(recording, stack, leaf, folding == FOLD_ALL) : stack;
}
