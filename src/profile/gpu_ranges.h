/* The program's own ranges and marks, with the GPU time that was launched inside each. */
#pragma once

#include "store/replay.h"

/* All that have one name. */
struct range_row {
    uint32_t name;   /* string, like the next */
    uint32_t domain; /* NVTX's */
    uint32_t stack;  /* of the first */
    bool is_mark;
    uint64_t count;
    uint64_t ended; /* the time covers these alone */
    uint64_t total_ns;
    uint64_t activities;
    uint64_t gpu_ns;
};

struct open_range {
    uint64_t id;
    uint64_t start_ns;
    uint32_t row;
    bool selected;
};

/* A set of rows: one, and the set around it. */
struct range_set {
    uint32_t outer;
    uint32_t row;
    uint64_t activities;
    uint64_t gpu_ns;
};

struct thread_ranges {
    VECTOR(struct open_range) open;
    uint32_t set; /* if it has been worked out since the last change */
};

/* A zeroed one is empty. Rows and sets are numbered from 1. */
struct gpu_ranges {
    VECTOR(struct range_row) rows; /* after gpu_ranges_finish(): the longest first */
    VECTOR(struct range_set) sets;
    VECTOR(struct thread_ranges) threads;
    struct map row_index;
    struct map set_index;
    struct map owners; /* from an open range to 1 + the thread that began it */
};

void gpu_ranges_deinit(struct gpu_ranges *ranges);

/* Takes the spans and marks of DOMAIN_RANGE. */
void gpu_ranges_observe(struct gpu_ranges *ranges, const struct event *event, bool selected);

/* Returns the set of ranges that the thread has begun and that have not ended; 0 if none. */
uint32_t gpu_ranges_around(struct gpu_ranges *ranges, uint32_t thread);
void gpu_ranges_charge(struct gpu_ranges *ranges, uint32_t set, uint64_t ns);
void gpu_ranges_finish(struct gpu_ranges *ranges);
