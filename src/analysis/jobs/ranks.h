/* The ranks of a job: how much each worked and waited, and which died first. */
#pragma once

#include "analysis/gpu/gpu.h"
#include "analysis/processes.h"

struct rank_profile {
    uint32_t number;
    const struct process *main;   /* the outermost */
    const struct process *failed; /* the one whose end took the rank down, or NULL */
    uint64_t end_ns;
    uint64_t cpu_ns;
    uint64_t waiting_ns; /* the part of that within MPI, NCCL or Gloo, which spin while they wait */
    uint64_t gpu_ns;     /* without NCCL's kernels, which do so too */
};

/* How unevenly some time falls on the ranks. */
struct spread {
    uint32_t function; /* whose own time it is, or 0 */
    uint32_t rank;     /* with the most */
    uint64_t most_ns;
    uint64_t least_ns;
    uint64_t mean_ns;
};

struct place_time {
    uint32_t rank; /* its index */
    uint32_t place;
    uint64_t ns;
};

struct ranks {
    struct recording *recording;
    uint32_t count;                  /* that were launched; 0 if the recording is of no job */
    VECTOR(struct rank_profile) all; /* those that are recorded and selected, in order */
    struct spread work;              /* on the CPU, outside waiting */
    struct spread gpu;
    VECTOR(struct spread) functions; /* the most uneven first */
    const struct rank_profile *died_first;
    const struct rank_profile *died_next;
    const struct rank_profile *vanished; /* killed, and last seen before the first died */

    struct map index;
    VECTOR(uint8_t) waits; /* by stack: 0 if not yet known, or else 1 + whether it does */
    VECTOR(struct place_time) places;
    struct map place_index;
    uint64_t counted_gpu_ns;
};

void ranks_init(struct ranks *ranks, struct recording *recording);
void ranks_deinit(struct ranks *ranks);

/* Where launchers nest, the ranks are those of the one that has started the most. */
bool ranks_include(const struct ranks *ranks, const struct image *image);

/* These two take what is selected. */
void ranks_observe_sample(struct ranks *ranks, const struct event *event);
void ranks_end_image(struct ranks *ranks, const struct image *image, const struct gpu_profile *gpu);
void ranks_finish(struct ranks *ranks, const struct processes *processes, struct frames *frames);

/* What the rank with the most could save if all had the same. */
static inline uint64_t spread_excess_ns(const struct spread *spread)
{
    return spread->most_ns - spread->mean_ns;
}
