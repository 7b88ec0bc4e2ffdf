/* One stream's stack nodes. A node is added to the recording's stacks only when an event needs it:
 * a heap recording has millions, and sealing needs none. A zeroed list is empty. */
#pragma once

#include "store/recording.h"

struct node {
    uint32_t parent;
    uint32_t place;
    uint32_t stacks[2]; /* unfolded and folded; 0 until first needed */
    uint16_t depth;
    bool has_python;
};

/* Numbered from 1. */
typedef VECTOR(struct node) node_list;

/* All streams of one journal, for a FRAME_FORWARD, which names a node of any of them. */
struct node_lists {
    VECTOR(node_list *) all;
    struct map index; /* by a stream's number: 1 + its place in `all` */
};

/* Whether to take the interpreter's own C frames out of stacks that have Python frames. Their cost
 * then goes to the line of Python that caused it. */
enum folding {
    FOLD_NOTHING,
    FOLD_ALL,
    FOLD_CALLERS, /* keeps the frames below the innermost Python frame, for crashes */
};

void nodes_add(node_list *nodes, const struct recording *recording, uint32_t parent,
               uint32_t place);

/* Returns a node's stack ID, or 0 for node 0. `leaf` is a native place to append, or 0. */
uint32_t nodes_stack(const struct node_lists *lists, node_list *nodes, struct recording *recording,
                     uint32_t node, uint32_t leaf, enum folding folding);
