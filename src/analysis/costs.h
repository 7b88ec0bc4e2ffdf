/* Each metric's totals, by stack. */
#pragma once

#include "model/call_tree.h"
#include "model/metrics.h"

struct profile;

/* The events of one metric that have the same path. */
struct cost {
    struct trace_event first;
    struct load load;
};

/* The totals of a metric without `has_analysis`. A zeroed one is empty. */
struct costs {
    VECTOR(struct cost) all;
    struct map index;
    uint64_t count;
    struct call_tree tree;
};

/* Fills profile->costs. If any metric lacks `has_analysis`, this replays the recording again. */
bool costs_gather(struct profile *profile, struct error *error);
void costs_deinit(struct costs *costs);

/* These work for any metric. costs_weigh() fills the empty `loads` with the total of each path. */
void costs_weigh(const struct profile *profile, enum metric_id metric, struct paths *paths,
                 load_list *loads);
bool costs_are_recorded(const struct profile *profile, enum metric_id metric);
