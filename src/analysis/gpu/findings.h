/* Findings: the causes of wasted GPU time in a program, and what each costs. */
#pragma once

#include "model/sites.h"

enum finding_kind {
    FINDING_HOST_WORK,
    FINDING_LAUNCH_BOUND,
    FINDING_PAGEABLE_COPY,
    FINDING_THRASHING,
    FINDING_FAILED_CALL,
    FINDING_STALL,
    FINDING_LATE_RANK,
};

struct finding {
    enum finding_kind kind;
    uint64_t cost_ns;
    uint64_t count; /* of gaps, launches, copies, migrations of one page, or calls */
    uint32_t stack;
    const char *api; /* as for site_frames() */
    uint64_t bytes;
    uint64_t busy_ns;     /* launch-bound: the GPU time of the launched work */
    size_t other_sites;   /* launch-bound: further sites that the cost includes */
    uint32_t other_stack; /* and the costliest of them */
    const char *other_api;
    uint32_t next_stack; /* host work: the delayed launch, if `stack` is the host's hot spot */
    const char *next_api;
    enum span_domain domain;
    int32_t error;        /* of a failed call */
    bool is_of_transfers; /* launch-bound: the launches are copies or fills */
    uint64_t longest_ns;  /* host work: the longest gap, and when it ended */
    uint64_t longest_end_ns;
    uint64_t waited_ns; /* stall: how long the host waited */
    uint32_t rank;      /* that came late */
    uint32_t place;     /* the same for all the stacks that it has merged */
};

typedef VECTOR(struct finding) finding_list;

struct gpu_profile;

/* Fills the empty `list` with the findings, the most costly first. Sets each host gap's `place`. */
void gpu_find_problems(struct gpu_profile *gpu, struct sites *sites, struct frames *frames,
                       finding_list *list);
