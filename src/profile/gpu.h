/* The tables of device activities and API calls, for any GPU runtime. */
#pragma once

#include "profile/call_tree.h"
#include "profile/filter.h"
#include "profile/sites.h"
#include "store/replay.h"

struct gpu_row {
    uint32_t symbol; /* string: the name as recorded */
    char *name;      /* after gpu_finish() */
    uint64_t calls;
    uint64_t timed; /* the calls whose duration is known; the times cover these alone */
    uint64_t failed;
    uint64_t total_ns;
    uint64_t min_ns;
    uint64_t max_ns;
    uint64_t bytes;
    /* The first call, or the first launch. */
    uint32_t stack;
    uint32_t api; /* string */
};

struct gpu_table {
    VECTOR(struct gpu_row) rows; /* after gpu_finish(): the longest first */
    struct map index;
    uint64_t total_ns;
};

/* The activities of one name that one stack launched. */
struct gpu_work {
    uint32_t row;     /* 1 + its index among the activities, until gpu_finish() */
    uint32_t stack;   /* 0 if the launch is not known */
    uint32_t api;     /* string */
    const char *name; /* after gpu_finish() */
    uint64_t calls;
    uint64_t timed;
    uint64_t total_ns;
};

/* A launch that stays known after an activity, since a graph has many. */
struct open_launch {
    uint64_t space;
    uint64_t correlation;
    uint32_t stack;
    uint32_t api;
    bool selected;
};

/* A thread's API call that has not returned. */
struct open_call {
    bool selected;
    bool launched;
    uint32_t row; /* 1 + its index, if selected */
    uint32_t name;
    uint32_t stack;
    uint64_t start_ns;
    uint64_t correlation;
};

/* The calls of one function that failed in one way, at one place. */
struct failed_call {
    uint32_t image;
    uint32_t name; /* string */
    uint32_t stack;
    enum span_domain domain;
    int32_t error;
    uint64_t count;
};

/* A callback can make calls within a call. */
typedef VECTOR(struct open_call) open_calls;

struct gpu_profile {
    const struct filter *filter;
    struct gpu_table activities;
    struct gpu_table api;
    VECTOR(struct failed_call) failures; /* after gpu_finish(): the most frequent first */
    struct map failure_index;
    VECTOR(open_calls) calls;     /* by thread, the innermost last */
    VECTOR(struct gpu_work) work; /* after gpu_finish(): the longest first */
    struct map work_index;
    struct map launches; /* to their work: those with a name, whose activity has not come */
    VECTOR(struct open_launch) unnamed; /* a ring of the latest */
    struct map unnamed_index;
    uint64_t unnamed_count;
};

void gpu_deinit(struct gpu_profile *gpu);

/* `selected` says that the event's thread and time are within the filter. */
void gpu_observe(struct gpu_profile *gpu, const struct event *event, bool selected);
void gpu_finish(struct gpu_profile *gpu, struct sites *sites);

/* Appends the frames of the row's first call, from the API's caller outwards. */
void gpu_row_frames(const struct gpu_row *row, struct frames *frames, frame_list *list);

/* Makes a finished tree of device time in nanoseconds: each activity under the API call and the
 * stack that launched it. It needs call_tree_deinit(). */
void gpu_call_tree(const struct gpu_profile *gpu, struct frames *frames, struct call_tree *tree);
