/* A PyTorch program's time, by operator and by class of nn.Module. */
#pragma once

#include "model/frames.h"

/* The GPU activities that one stack launched, or its CPU samples. */
struct operator_work {
    uint32_t stack;
    uint32_t api; /* string: the function that launched them, or 0 */
    uint64_t count;
    uint64_t ns;
};

struct operator_row {
    const char *name;
    uint64_t count;
    uint64_t total_ns;
    uint64_t backward_ns; /* the part of that in backward passes */
    uint64_t self_ns;     /* of a module: the part that is not in a module within it */
    struct operator_work longest;
};

typedef VECTOR(struct operator_row) operator_list;

/* After operators_finish(), both lists have the longest first. A zeroed one is empty. */
struct operators {
    operator_list all; /* work counts for its innermost operator */
    operator_list modules;
    struct map index;
    struct map module_index;
};

/* Whether any stack leads into PyTorch. If not, there is nothing to add. */
bool operators_are_possible(const struct recording *recording);

void operators_add(struct operators *operators, struct frames *frames, struct operator_work work);
void operators_finish(struct operators *operators);
void operators_deinit(struct operators *operators);
