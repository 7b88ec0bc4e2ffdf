/* The ranks of a job: how much each worked and waited, and which died first. */
#pragma once

#include "analysis/gpu/gpu.h"
#include "analysis/processes.h"

struct rank_profile {
    uint32_t number;
    const struct process *main;   /* its outermost process */
    const struct process *failed; /* the process whose end took the rank down, or NULL */
    uint64_t end_ns;
    uint64_t cpu_ns;
    uint64_t waiting_ns; /* the part of that within MPI, NCCL or Gloo, which spin while they wait */
    uint64_t gpu_ns;     /* without NCCL's kernels, which also spin */
};

/* How unevenly a time is spread over the ranks. */
struct spread {
    uint32_t function; /* the function whose self time this is, or 0 */
    uint32_t rank;     /* the rank with the most time */
    uint64_t most_ns;
    uint64_t least_ns;
    uint64_t mean_ns;
};

struct place_time {
    uint32_t rank; /* index in ranks.all */
    uint32_t place;
    uint64_t ns;
};

struct ranks {
    struct recording *recording;
    uint32_t count;                  /* how many ranks were launched; 0 if this is not a job */
    VECTOR(struct rank_profile) all; /* those that are recorded and selected, in order */
    struct spread work;              /* CPU time, less waiting */
    struct spread gpu;
    VECTOR(struct spread) functions; /* the most uneven first */
    const struct rank_profile *died_first;
    const struct rank_profile *died_next;
    const struct rank_profile *vanished; /* killed at an unknown time, perhaps before died_first */

    struct map index;
    VECTOR(uint8_t) waits; /* by stack: 0 unknown, 1 working, 2 waiting */
    VECTOR(struct place_time) places;
    struct map place_index;
    uint64_t counted_gpu_ns;
};

void ranks_init(struct ranks *ranks, struct recording *recording);
void ranks_deinit(struct ranks *ranks);

/* Whether the image belongs to the job. With nested launchers, that is the job with most ranks. */
bool ranks_include(const struct ranks *ranks, const struct image *image);

/* Call the first two only for samples and images that are within the filter. */
void ranks_observe_sample(struct ranks *ranks, const struct event *event);
void ranks_end_image(struct ranks *ranks, const struct image *image, const struct gpu_profile *gpu);
void ranks_finish(struct ranks *ranks, const struct processes *processes, struct frames *frames);

/* Whether the ranks differ by enough to tell the user. */
bool spread_is_notable(const struct spread *spread);

/* The time that the busiest rank would save if the work were spread evenly. */
static inline uint64_t spread_excess_ns(const struct spread *spread)
{
    return spread->most_ns - spread->mean_ns;
}
