/* A profile's events one by one. They are read again each time, so memory does not follow them. */
#pragma once

#include "analysis/profile.h"

#define NVPROF_TRACE_BITS (TRACE_BIT(OPEN_CALL) - 1)
/* All that takes time on a thread or a device, and marks. */
#define SLICE_TRACE_BITS                                                                \
    (TRACE_BIT(CALL) | TRACE_BIT(OPEN_CALL) | TRACE_BIT(ACTIVITY) | TRACE_BIT(PAGING) | \
     TRACE_BIT(MARK) | TRACE_BIT(RANGE) | TRACE_BIT(TEST))

struct timeline {
    struct profile *profile;
    uint32_t kinds;       /* of moments, a bit for each */
    uint32_t pid;         /* to take only this process, and only its CUDA calls; or 0 */
    bool without_runtime; /* leave out those calls of CUDA's, like the next */
    bool without_driver;
    uint64_t level_step_ns; /* of the levels within such a time, only the highest and last come */
};

typedef VECTOR(uint32_t) pid_list;

/* Lists the selected processes that have used CUDA, or else those that have used NVTX. */
void timeline_list_processes(const struct profile *profile, pid_list *pids);

/* A `level_step_ns` that cuts the run into so many steps; or 0 if it has few changes anyway. */
uint64_t timeline_level_step(const struct profile *profile, size_t steps);

/* When the last selected process ended. */
uint64_t timeline_end_ns(const struct profile *profile);

/* Images come one after another, and the moments of each roughly in order of their ends. */
bool timeline_replay(const struct timeline *timeline, trace_visitor *visit, void *context,
                     struct error *error);

/* The same for one image, from events that the caller passes to timeline_observe(). */
struct timeline_walk *timeline_begin(const struct timeline *timeline, trace_visitor *visit,
                                     void *context);
void timeline_observe(void *walk, const struct event *event);
void timeline_end(struct timeline_walk *walk);
