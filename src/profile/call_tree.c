#include "profile/call_tree.h"

void call_tree_init(struct call_tree *tree, struct frames *frames)
{
    *tree = (struct call_tree){.frames = frames};
    VECTOR_EXTEND(&tree->nodes, 1);
    VECTOR_EXTEND(&tree->node_of_stack, frames->recording->stacks.count);
}

void call_tree_deinit(struct call_tree *tree)
{
    VECTOR_FREE(&tree->nodes);
    VECTOR_FREE(&tree->functions);
    VECTOR_FREE(&tree->node_of_stack);
    VECTOR_FREE(&tree->line_weights);
    map_deinit(&tree->children);
    map_deinit(&tree->line_index);
}

static uint32_t child_of(struct call_tree *tree, uint32_t parent, uint32_t function)
{
    uint32_t node = map_intern(&tree->children, parent, function, tree->nodes.count);
    if (node == tree->nodes.count)
        *VECTOR_ADD(&tree->nodes) = (struct call_node){.parent = parent, .function = function};
    return node;
}

/* node_of_stack holds 1 + the node, so that 0 means not yet known. */
static uint32_t node_for(struct call_tree *tree, uint32_t stack, frame_list *scratch)
{
    const struct stack *stacks = tree->frames->recording->stacks.items;
    uint32_t pending[JOURNAL_MAX_DEPTH + 1];
    size_t count = 0;
    for (; stack && !tree->node_of_stack.items[stack]; stack = stacks[stack].callers)
        pending[count++] = stack;
    uint32_t node = stack ? tree->node_of_stack.items[stack] - 1 : 0;
    while (count--) {
        scratch->count = 0;
        frames_at_place(tree->frames, stacks[pending[count]].place, scratch);
        for (size_t i = scratch->count; i-- && !scratch->items[i].in_stackfall;)
            node = child_of(tree, node, scratch->items[i].function);
        tree->node_of_stack.items[pending[count]] = node + 1;
    }
    return node;
}

static void add_self(struct call_tree *tree, uint32_t node, const struct frame *leaf,
                     uint32_t inlined_in, uint64_t weight)
{
    tree->nodes.items[node].self += weight;
    VECTOR_EXTEND(&tree->functions, (size_t)leaf->function + 1);
    struct function_cost *cost = &tree->functions.items[leaf->function];
    cost->self += weight;
    if (!leaf->file)
        return;
    uint32_t line = map_intern(&tree->line_index, (uint64_t)leaf->function << 32 | leaf->line,
                               (uintptr_t)leaf->file, tree->line_weights.count + 1);
    VECTOR_EXTEND(&tree->line_weights, line);
    uint64_t line_self = tree->line_weights.items[line - 1] += weight;
    if (line_self > cost->line_self) {
        cost->line_self = line_self;
        cost->file = leaf->file;
        cost->line = leaf->line;
        cost->inlined_in = inlined_in;
    }
}

uint32_t call_tree_add_stack(struct call_tree *tree, uint32_t stack, uint64_t weight)
{
    frame_list scratch = {0};
    uint32_t node = node_for(tree, stack, &scratch);
    scratch.count = 0;
    frames_at_place(tree->frames, tree->frames->recording->stacks.items[stack].place, &scratch);
    struct frame leaf = scratch.items[0];
    uint32_t inlined_in = leaf.inlined ? scratch.items[scratch.count - 1].function : 0;
    VECTOR_FREE(&scratch);
    if (leaf.in_stackfall) {
        leaf = (struct frame){.function = frames_mark(tree->frames, NAME_STACKFALL)};
        node = child_of(tree, node, leaf.function);
    }
    add_self(tree, node, &leaf, inlined_in, weight);
    return leaf.function;
}

void call_tree_add_mark(struct call_tree *tree, const char *name, uint64_t weight)
{
    struct frame leaf = {.function = frames_mark(tree->frames, name)};
    add_self(tree, child_of(tree, 0, leaf.function), &leaf, 0, weight);
}

struct ranked {
    uint64_t total;
    uint32_t node;
};

static int compare_lightest_first(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    return a->total != b->total ? COMPARE(a->total, b->total) : COMPARE(b->node, a->node);
}

static void total_and_link(struct call_tree *tree)
{
    struct call_node *nodes = tree->nodes.items;
    for (size_t node = tree->nodes.count; node--;) {
        nodes[node].total += nodes[node].self;
        if (node)
            nodes[nodes[node].parent].total += nodes[node].total;
    }
    VECTOR(struct ranked) order = {0};
    for (uint32_t node = 1; node < tree->nodes.count; node++)
        *VECTOR_ADD(&order) = (struct ranked){nodes[node].total, node};
    VECTOR_SORT(&order, compare_lightest_first);
    VECTOR_EACH(entry, &order) {
        struct call_node *parent = &nodes[nodes[entry->node].parent];
        nodes[entry->node].next_sibling = parent->first_child;
        parent->first_child = entry->node;
    }
    VECTOR_FREE(&order);
}

/* Visits the tree depth first, and counts a function only where it is not already on the path. */
static void total_functions(struct call_tree *tree)
{
    const struct call_node *nodes = tree->nodes.items;
    AUTO_FREE uint32_t *on_path = alloc_zeroed(tree->functions.count, sizeof *on_path);
    for (uint32_t node = nodes[0].first_child; node;) {
        if (!on_path[nodes[node].function]++)
            tree->functions.items[nodes[node].function].total += nodes[node].total;
        uint32_t next = nodes[node].first_child;
        for (; node && !next; node = nodes[node].parent) {
            on_path[nodes[node].function]--;
            next = nodes[node].next_sibling;
        }
        node = next;
    }
}

static int compare_costs(const void *left, const void *right)
{
    const struct function_cost *a = left;
    const struct function_cost *b = right;
    if (a->self != b->self)
        return COMPARE(b->self, a->self);
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->function, b->function);
}

void call_tree_finish(struct call_tree *tree)
{
    total_and_link(tree);
    VECTOR_EXTEND(&tree->functions, tree->frames->functions.count);
    total_functions(tree);
    size_t kept = 0;
    for (uint32_t function = 0; function < tree->functions.count; function++) {
        tree->functions.items[function].function = function;
        if (tree->functions.items[function].total)
            tree->functions.items[kept++] = tree->functions.items[function];
    }
    tree->functions.count = kept;
    VECTOR_SORT(&tree->functions, compare_costs);
}

void call_tree_fold_recursion(const struct call_tree *tree, struct call_tree *folded)
{
    *folded = (struct call_tree){.frames = tree->frames};
    VECTOR_EXTEND(&folded->nodes, 1);
    AUTO_FREE uint32_t *merged_into = alloc_zeroed(tree->nodes.count, sizeof *merged_into);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        bool recursive = node->function == tree->nodes.items[node->parent].function;
        uint32_t parent = merged_into[node->parent];
        merged_into[i] = recursive ? parent : child_of(folded, parent, node->function);
        folded->nodes.items[merged_into[i]].recursive |= recursive;
        folded->nodes.items[merged_into[i]].self += node->self;
    }
    total_and_link(folded);
}
