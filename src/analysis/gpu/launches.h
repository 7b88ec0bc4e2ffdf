/* One process image's launches, kept from the API call until the device reports them. */
#pragma once

#include "model/event.h"

/* A call in which the host waited for the device. */
struct host_wait {
    uint32_t stack;
    uint32_t api; /* string */
    uint64_t ns;
};

struct gpu_launch {
    enum span_domain domain; /* 0: the entry is free */
    bool selected;
    bool is_open_ended; /* any number of activities may follow, with names of their own */
    bool is_graph;
    bool reported;   /* an activity has been reported for it */
    bool lacks_time; /* one of its activities had no time */
    uint32_t work;   /* 1 + its index in gpu_profile.work, if selected and not open-ended */
    uint32_t name;   /* string: its own, or that of its first activity without a time */
    uint32_t thread;
    uint32_t stack;
    uint32_t api;            /* string */
    uint32_t ranges;         /* see gpu_ranges_around() */
    uint32_t callers_ranges; /* in a backward pass: those of the thread that started it */
    uint32_t collective;     /* see collectives_meet_launch() */
    uint64_t correlation;
    uint64_t queue; /* 1 + the CUDA stream, or 0 */
    uint64_t called_ns;
    uint64_t time_ns;
    uint64_t returned_ns;  /* when its call returned; 0 until then */
    uint64_t resumed_ns;   /* the end of the last pause before it */
    uint64_t host_ns;      /* time outside the API since the thread's previous launch */
    struct host_wait wait; /* the longest since the image's previous launch */
};

/* A zeroed one is empty. */
struct gpu_launches {
    VECTOR(struct gpu_launch) all;
    VECTOR(uint32_t) free;
    struct map index;
    VECTOR(struct gpu_launch) open_ended; /* a ring buffer of the latest ones */
    struct map open_ended_index;
    uint64_t open_ended_count;
    VECTOR(struct alias_event) aliases; /* also a ring buffer */
    struct map alias_index;
    uint64_t alias_count;
};

void gpu_launches_deinit(struct gpu_launches *launches);
void gpu_launches_add(struct gpu_launches *launches, const struct gpu_launch *launch);

/* Returns NULL if there is none. The pointer lasts until the next launch is added. */
struct gpu_launch *gpu_launches_find(struct gpu_launches *launches, uint64_t domain,
                                     uint64_t correlation, bool is_open_ended);
void gpu_launches_remove(struct gpu_launches *launches, struct gpu_launch *launch);

void gpu_launches_add_alias(struct gpu_launches *launches, struct alias_event alias);

/* The correlation of the launch, given that of one of its activities. */
uint64_t gpu_launches_resolve(const struct gpu_launches *launches, uint64_t domain,
                              uint64_t correlation);
