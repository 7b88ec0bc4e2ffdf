/* A call tree of weighted paths, merged by function. The weights may be in any unit. */
#pragma once

#include "model/paths.h"

/* Node 0 is the root, above all stacks. A parent comes before its children. */
struct call_node {
    uint32_t parent;
    uint32_t function;
    uint32_t first_child; /* the heaviest; 0 if there is none */
    uint32_t next_sibling;
    bool recursive; /* only in a folded tree */
    bool is_users;
    uint64_t self;
    uint64_t total;
};

struct function_cost {
    uint32_t function;
    uint64_t self;
    uint64_t total; /* a stack counts once, however often the function is in it */
    bool is_users;
    /* The line with the most self weight. */
    const char *file;
    uint32_t line;
    uint64_t line_self;
    uint32_t inlined_in; /* the function that this line was inlined into, or 0 */
};

struct call_tree {
    struct frames *frames;
    struct paths paths;
    VECTOR(struct call_node) nodes;
    VECTOR(struct function_cost) functions; /* after call_tree_finish(): by self weight */
    size_t with_own_cost;                   /* how many of those have a self weight */
    struct map children;
    VECTOR(uint32_t) node_of_path;
    struct map line_index;
    VECTOR(uint64_t) line_weights;
};

void call_tree_init(struct call_tree *tree, struct frames *frames);
void call_tree_deinit(struct call_tree *tree);

/* `path` must be from tree->paths. Returns the leaf function, which gets the self weight. */
uint32_t call_tree_add(struct call_tree *tree, uint32_t path, uint64_t weight);

/* Computes the totals, and sorts children and functions. Nothing can be added afterwards. */
void call_tree_finish(struct call_tree *tree);

/* Copies a finished tree's nodes to `folded`, merging each directly recursive call into its caller.
 * With `own_code`, a stack that has any of the user's frames keeps only those, and the first frame
 * after them. The result has no function costs, and needs call_tree_deinit(). */
void call_tree_fold(const struct call_tree *tree, bool own_code, struct call_tree *folded);

static inline uint64_t call_tree_total(const struct call_tree *tree)
{
    return tree->nodes.items[0].total;
}
