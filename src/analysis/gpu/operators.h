/* A PyTorch program's GPU time, by operator and by class of nn.Module. */
#pragma once

#include "model/frames.h"

struct operator_row {
    const char *name;
    uint64_t calls; /* activities */
    uint64_t total_ns;
    uint64_t backward_ns; /* the part of that in backward passes */
    uint64_t self_ns;     /* of a module: the part that is not in a module within it */
    /* The launches with the most time. */
    uint32_t stack;
    uint32_t api; /* string */
};

typedef VECTOR(struct operator_row) operator_list;

/* Both lists have the longest first. A zeroed one is empty. */
struct operators {
    operator_list all; /* each activity counts for its innermost operator */
    operator_list modules;
};

struct gpu_profile;

void operators_sum(struct operators *operators, const struct gpu_profile *gpu,
                   struct frames *frames);
void operators_deinit(struct operators *operators);
