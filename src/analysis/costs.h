/* What each metric adds up to, stack by stack. */
#pragma once

#include "model/call_tree.h"
#include "model/metrics.h"

struct profile;

/* The events of one metric that have the same path. */
struct cost {
    struct trace_event first;
    struct load load;
};

/* The sums of a metric that has no analysis of its own. A zeroed one is empty. */
struct costs {
    VECTOR(struct cost) all;
    struct map index;
    uint64_t count;
    struct call_tree tree;
};

/* Fills profile->costs. If there is such a metric, that takes another pass over the recording. */
bool costs_gather(struct profile *profile, struct error *error);
void costs_deinit(struct costs *costs);

/* These take any metric. The first fills an empty list. */
void costs_weigh(const struct profile *profile, enum metric_id metric, struct paths *paths,
                 load_list *loads);
bool costs_are_recorded(const struct profile *profile, enum metric_id metric);
