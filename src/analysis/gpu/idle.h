/* The idle gaps between a device's activities. Each is attributed to the launch that ended it. */
#pragma once

#include "analysis/gpu/launches.h"

/* A gap is blamed on host work only if at least this much host time came before the launch. */
#define HOST_WORK_NS 100000

enum idle_cause {
    IDLE_HOST_WORK,
    IDLE_LAUNCHING, /* each activity takes less time than launching the next */
    IDLE_CAUSES,
};

struct idle_total {
    uint64_t gaps;
    uint64_t ns;
    uint64_t busy_ns; /* of the activities after those gaps */
};

struct idle_site {
    uint32_t stack;
    uint32_t api; /* string */
    struct idle_total by_cause[IDLE_CAUSES];
};

/* The CPU time sampled at `stack`, in the host work before the launches from `launch_stack`. */
struct host_work {
    uint32_t launch_stack;
    uint32_t stack;
    uint64_t ns;
};

struct busy_time {
    uint64_t start_ns;
    uint64_t ns;
    uint64_t host_ns;
    uint64_t resumed_ns;
    uint32_t stack;
    uint32_t api;
};

struct device_activity {
    VECTOR(struct busy_time) pending;
    uint64_t busy_until_ns;
};

/* A zeroed one is empty. */
struct gpu_idle {
    VECTOR(struct idle_site) sites;
    VECTOR(struct host_work) host_work;
    uint64_t span_ns; /* from each device's first activity to its last, added up */
    struct map site_index;
    struct map host_work_index;
    VECTOR(struct device_activity) devices; /* of one image */
    struct map device_index;
};

void gpu_idle_deinit(struct gpu_idle *idle);
void gpu_idle_add_activity(struct gpu_idle *idle, const struct activity_event *activity,
                           const struct gpu_launch *launch);
void gpu_idle_add_host_work(struct gpu_idle *idle, const struct host_work *work);
void gpu_idle_end_image(struct gpu_idle *idle);
