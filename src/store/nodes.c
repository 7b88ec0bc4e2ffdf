#include "store/nodes.h"

#include "base/text.h"
#include "store/imports.h"
#include "store/pytorch.h"

/* Backward passes nest, for gradients of gradients, but never this deeply. */
#define MOST_NESTED_PASSES 8

struct stack_maker {
    const struct node_lists *lists;
    struct recording *recording;
    unsigned passes;
};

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

static uint32_t stack_of(struct stack_maker *maker, node_list *nodes, uint32_t number, bool folds);

/* The place of a FRAME_FORWARD has the stream above the node, in its address. */
static uint32_t join_forward(struct stack_maker *maker, uint32_t backward, uint64_t address)
{
    uint32_t list = map_get(&maker->lists->index, address >> 32, 0);
    node_list *nodes = list ? maker->lists->all.items[list - 1] : &(node_list){0};
    uint32_t number = (uint32_t)address;
    if (number - 1 >= nodes->count || maker->passes == MOST_NESTED_PASSES)
        return backward;
    maker->passes++;
    uint32_t forward =
        stack_of(maker, nodes, number,
                 maker->recording->folds_interpreter && nodes->items[number - 1].has_python);
    maker->passes--;
    return pytorch_join_passes(maker->recording, forward, backward);
}

static uint32_t stack_of(struct stack_maker *maker, node_list *nodes, uint32_t number, bool folds)
{
    struct node *node = number ? &nodes->items[number - 1] : NULL;
    if (node && !node->stacks[folds]) {
        uint32_t callers = stack_of(maker, nodes, node->parent, folds);
        const struct place *place = &maker->recording->places.items[node->place];
        node->stacks[folds] = place->kind == FRAME_FORWARD
                                  ? join_forward(maker, callers, place->address)
                                  : add(maker->recording, callers, node->place, folds);
    }
    return node ? node->stacks[folds] : 0;
}

static uint32_t keep_leaves(struct stack_maker *maker, node_list *nodes, uint32_t number)
{
    const struct node *node = &nodes->items[number - 1];
    if (maker->recording->places.items[node->place].kind == FRAME_PYTHON)
        return stack_of(maker, nodes, number, true);
    return recording_add_stack(maker->recording, keep_leaves(maker, nodes, node->parent),
                               node->place);
}

uint32_t nodes_stack(const struct node_lists *lists, node_list *nodes, struct recording *recording,
                     uint32_t node, uint32_t leaf, enum folding folding)
{
    struct stack_maker maker = {lists, recording};
    if (!node || !nodes->items[node - 1].has_python)
        folding = FOLD_NOTHING;
    uint32_t stack = folding == FOLD_CALLERS ? keep_leaves(&maker, nodes, node)
                                             : stack_of(&maker, nodes, node, folding == FOLD_ALL);
    return leaf ? add(recording, stack, leaf, folding == FOLD_ALL) : stack;
}
