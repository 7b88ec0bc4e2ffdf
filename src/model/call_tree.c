#include "model/call_tree.h"

void call_tree_init(struct call_tree *tree, struct frames *frames)
{
    *tree = (struct call_tree){.frames = frames};
    paths_init(&tree->paths, frames);
    VECTOR_EXTEND(&tree->nodes, 1);
    VECTOR_EXTEND(&tree->node_of_path, 1);
}

void call_tree_deinit(struct call_tree *tree)
{
    paths_deinit(&tree->paths);
    VECTOR_FREE(&tree->nodes);
    VECTOR_FREE(&tree->functions);
    VECTOR_FREE(&tree->node_of_path);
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

static uint32_t node_of(struct call_tree *tree, uint32_t path)
{
    for (uint32_t next = (uint32_t)tree->node_of_path.count; next <= path; next++) {
        uint32_t parent = tree->node_of_path.items[tree->paths.all.items[next].callers];
        const struct frame *frame = paths_frame(&tree->paths, next);
        uint32_t node = *VECTOR_ADD(&tree->node_of_path) = child_of(tree, parent, frame->function);
        tree->nodes.items[node].is_users |= frame_is_users(frame);
    }
    return tree->node_of_path.items[path];
}

static uint32_t function_around(const struct paths *paths, uint32_t path)
{
    while (paths_frame(paths, path)->inlined)
        path = paths->all.items[path].callers;
    return paths_frame(paths, path)->function;
}

uint32_t call_tree_add(struct call_tree *tree, uint32_t path, uint64_t weight)
{
    const struct frame *leaf = paths_frame(&tree->paths, path);
    uint32_t node = node_of(tree, path);
    tree->nodes.items[node].self += weight;
    VECTOR_EXTEND(&tree->functions, (size_t)leaf->function + 1);
    struct function_cost *cost = &tree->functions.items[leaf->function];
    cost->self += weight;
    cost->is_users |= frame_is_users(leaf);
    if (!leaf->file)
        return leaf->function;
    uint32_t line = map_intern(&tree->line_index, (uint64_t)leaf->function << 32 | leaf->line,
                               (uintptr_t)leaf->file, tree->line_weights.count + 1);
    VECTOR_EXTEND(&tree->line_weights, line);
    uint64_t line_self = tree->line_weights.items[line - 1] += weight;
    if (line_self > cost->line_self) {
        cost->line_self = line_self;
        cost->file = leaf->file;
        cost->line = leaf->line;
        cost->inlined_in = leaf->inlined ? function_around(&tree->paths, path) : 0;
    }
    return leaf->function;
}

struct ranked {
    uint64_t total;
    uint32_t node;
};

DEFINE_ORDER(compare_lightest_first, struct ranked, UP(total) ?: DOWN(node))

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

DEFINE_ORDER(compare_costs, struct function_cost, DOWN(self) ?: DOWN(total) ?: UP(function))

void call_tree_finish(struct call_tree *tree)
{
    total_and_link(tree);
    VECTOR_EXTEND(&tree->functions, tree->frames->functions.count);
    total_functions(tree);
    size_t kept = 0;
    for (uint32_t function = 0; function < tree->functions.count; function++) {
        tree->functions.items[function].function = function;
        tree->with_own_cost += tree->functions.items[function].self > 0;
        if (tree->functions.items[function].total)
            tree->functions.items[kept++] = tree->functions.items[function];
    }
    tree->functions.count = kept;
    VECTOR_SORT(&tree->functions, compare_costs);
}

/* Where a node of the original tree went. */
struct merger {
    uint32_t node;
    uint32_t last_users; /* the innermost of the user's nodes at or above it */
};

void call_tree_fold(const struct call_tree *tree, bool own_code, struct call_tree *folded)
{
    *folded = (struct call_tree){.frames = tree->frames};
    VECTOR_EXTEND(&folded->nodes, 1);
    AUTO_FREE struct merger *mergers = alloc_zeroed(tree->nodes.count, sizeof *mergers);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        struct merger above = mergers[node->parent];
        bool is_users = own_code && node->is_users;
        uint32_t parent = is_users ? above.last_users : above.node;
        bool is_hidden =
            own_code && !is_users && above.last_users && above.node != above.last_users;
        bool recursive = !is_hidden && node->function == folded->nodes.items[parent].function;
        uint32_t merged =
            is_hidden || recursive ? parent : child_of(folded, parent, node->function);
        mergers[i] = (struct merger){merged, is_users ? merged : above.last_users};
        folded->nodes.items[merged].recursive |= recursive;
        *(is_hidden ? &folded->nodes.items[merged].total : &folded->nodes.items[merged].self) +=
            node->self;
    }
    total_and_link(folded);
}
