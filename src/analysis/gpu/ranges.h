/* The program's own ranges and marks, with the GPU time that was launched inside each. */
#pragma once

#include "model/event.h"

/* The totals of all ranges, or all marks, with one name and domain. */
struct range_row {
    uint32_t name;   /* string, like the next */
    uint32_t domain; /* the NVTX domain */
    uint32_t stack;  /* of the first occurrence */
    bool is_mark;
    uint64_t count;
    uint64_t ended; /* how many have ended; total_ns covers only these */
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
    uint32_t previous; /* the same thread's previous period, or 0 */
    uint64_t activities;
    uint64_t gpu_ns;
};

/* The periods (first, last] during which a thread had at least one of a row's ranges open. */
struct range_cover {
    uint32_t row;
    uint32_t thread;
    uint32_t open; /* how many of those ranges are still open */
    uint32_t first;
    uint32_t last;
};

struct thread_ranges {
    uint64_t open;
    uint32_t period;  /* its latest period */
    bool has_changed; /* a range has opened or closed since that period began */
};

/* A zeroed one is empty. Rows and periods are numbered from 1. */
struct gpu_ranges {
    VECTOR(struct range_row) rows; /* after gpu_ranges_finish(): the longest first */
    VECTOR(struct open_range) open;
    VECTOR(uint32_t) free; /* unused entries of `open` */
    VECTOR(struct range_period) periods;
    VECTOR(struct range_cover) covers;
    VECTOR(struct thread_ranges) threads;
    struct map row_index;
    struct map open_index;
    struct map cover_index; /* (thread, row): its latest cover */
};

void gpu_ranges_deinit(struct gpu_ranges *ranges);

/* Takes the events of ranges and marks. */
void gpu_ranges_observe(struct gpu_ranges *ranges, const struct event *event, bool selected);

/* Returns the period of a launch that the thread makes now; 0 if it has no range open. */
uint32_t gpu_ranges_around(struct gpu_ranges *ranges, uint32_t thread);
void gpu_ranges_charge(struct gpu_ranges *ranges, uint32_t period, uint64_t ns);
void gpu_ranges_finish(struct gpu_ranges *ranges);
