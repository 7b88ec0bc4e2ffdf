/* The program's own ranges and marks, with the GPU time that was launched inside each. */
#pragma once

#include "model/event.h"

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
    uint64_t start_ns;
    uint32_t row;
    uint32_t thread;
    bool selected;
};

/* A thread's launches between two changes to its open ranges. */
struct range_period {
    uint32_t previous; /* of that thread */
    uint64_t activities;
    uint64_t gpu_ns;
};

/* The periods, after the first and up to the last, in which a thread had a row's ranges open. */
struct range_cover {
    uint32_t row;
    uint32_t thread;
    uint32_t open; /* how many still are */
    uint32_t first;
    uint32_t last;
};

struct thread_ranges {
    uint64_t open;
    uint32_t period; /* its last */
    bool has_changed;
};

/* A zeroed one is empty. Rows and periods are numbered from 1. */
struct gpu_ranges {
    VECTOR(struct range_row) rows; /* after gpu_ranges_finish(): the longest first */
    VECTOR(struct open_range) open;
    VECTOR(uint32_t) free; /* among those */
    VECTOR(struct range_period) periods;
    VECTOR(struct range_cover) covers;
    VECTOR(struct thread_ranges) threads;
    struct map row_index;
    struct map open_index;
    struct map cover_index; /* the latest of each thread and row */
};

void gpu_ranges_deinit(struct gpu_ranges *ranges);

/* Takes the events of ranges and marks. */
void gpu_ranges_observe(struct gpu_ranges *ranges, const struct event *event, bool selected);

/* Returns the period of a launch that the thread makes now; 0 if it has no range open. */
uint32_t gpu_ranges_around(struct gpu_ranges *ranges, uint32_t thread);
void gpu_ranges_charge(struct gpu_ranges *ranges, uint32_t period, uint64_t ns);
void gpu_ranges_finish(struct gpu_ranges *ranges);
