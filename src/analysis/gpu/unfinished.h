/* What the GPU and the host were in the middle of, when an image's recording ended. */
#pragma once

#include "analysis/gpu/launches.h"

/* The first launch of a stream that the device has not finished. */
struct unfinished_launch {
    uint32_t image;
    struct gpu_launch launch;
    uint64_t behind;  /* how many later launches are queued behind it */
    bool is_doubtful; /* a graph of which some work has finished, and perhaps all */
};

struct unfinished_call {
    uint32_t thread;
    uint32_t name; /* string */
    uint32_t stack;
    uint64_t start_ns;
};

/* The first call that reported a kernel's fault. Every later call in its context fails too. */
struct gpu_fault {
    uint32_t image;
    uint32_t name; /* string */
    uint32_t stack;
    int32_t error;
    uint64_t time_ns;
};

/* A zeroed one is empty. */
struct gpu_unfinished {
    VECTOR(struct unfinished_launch) launches; /* by image, and then in order of time */
    VECTOR(struct unfinished_call) calls;
    VECTOR(struct gpu_fault) faults; /* at most one for each image */
    uint64_t withheld;               /* launches that CUPTI left out of its last flush */
    uint64_t unnamed;                /* open-ended launches that came too late for any flush */
    /* The rest is the state of the image that is being read. */
    uint64_t flushed_ns;          /* when the last forced flush of CUPTI began */
    uint64_t reported_ns;         /* when the last finished work of any stream was launched */
    VECTOR(uint64_t) finished_ns; /* by stream: when its last finished work was launched */
    struct map stream_index;
};

void gpu_unfinished_deinit(struct gpu_unfinished *unfinished);

/* Records that the launch finished. A stream runs in order, so its earlier launches did too. */
void gpu_unfinished_pass(struct gpu_unfinished *unfinished, const struct gpu_launch *launch);
void gpu_unfinished_end_image(struct gpu_unfinished *unfinished, uint32_t image,
                              const struct gpu_launches *launches, bool is_in_call);

/* Returns the image's fault, or NULL. */
const struct gpu_fault *gpu_unfinished_fault(const struct gpu_unfinished *unfinished,
                                             uint32_t image);
