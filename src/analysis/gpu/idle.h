/* The idle gaps between a device's activities. Each is attributed to the launch that ended it.
 *
 * Start-up is told apart from the steady state. The program's loop is the launch site that repeats
 * over the longest time, and the steady state begins when that loop comes round again. */
#pragma once

#include "analysis/gpu/launches.h"
#include "analysis/gpu/steps.h"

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
    uint64_t longest_ns;
    uint64_t longest_end_ns; /* when the longest gap ended */
};

struct idle_site {
    uint32_t stack;
    uint32_t api; /* string */
    enum span_domain runtime;
    bool is_transfer; /* it launches copies or fills, and no kernel */
    struct idle_total by_cause[IDLE_CAUSES];
};

/* The CPU time sampled at `stack`, in the host work before the launches from `launch_stack`. */
struct host_work {
    uint32_t launch_stack;
    uint32_t stack;
    uint64_t ns;
    bool is_first; /* before the first of those launches */
};

/* A time in which the device stood idle, before a launch by `thread`. */
struct host_gap {
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t thread;
    uint32_t stack; /* of that launch, like `api` */
    uint32_t api;
    uint32_t place; /* as in struct finding */
    double times;   /* how many gaps it stands for */
};

/* The waits for the device at one stack, and the idle time that followed from them. */
struct stall {
    struct host_wait wait; /* with the sum of their times */
    uint64_t count;
    uint64_t idle_ns;
};

/* A zeroed one is empty. */
struct gpu_idle {
    VECTOR(struct idle_site) sites; /* without the gaps of start-up */
    VECTOR(struct host_work) host_work;
    VECTOR(struct host_gap) host_gaps; /* the short ones are thinned out */
    uint64_t gap_quantum_ns;
    uint64_t gap_credit_ns;
    /* Both are summed over devices, from the steady state's start or else the first activity. */
    uint64_t span_ns;
    uint64_t busy_ns;
    uint64_t steady_ns; /* when the steady state began; 0 if there is none, or it was missed */
    bool has_loop;
    struct steps steps; /* of the same device as `steady_ns` */
    VECTOR(struct stall) stalls;
    struct map stall_index;
    uint64_t longest_span_ns;  /* of any one device; `steady_ns` is that device's */
    struct idle_site start_up; /* the site with the longest wait for the host during start-up */
    struct map site_index;
    struct map host_work_index;
    VECTOR(struct device_activity) devices; /* of one image */
    struct map device_index;
    struct map launch_stacks; /* the set of those that this image has launched from */
};

void gpu_idle_deinit(struct gpu_idle *idle);
void gpu_idle_add_activity(struct gpu_idle *idle, const struct activity_event *activity,
                           const struct gpu_launch *launch);

/* Call at each launch. Returns whether it is the image's first from that stack. */
bool gpu_idle_meet_launch(struct gpu_idle *idle, uint32_t launch_stack);
void gpu_idle_add_host_work(struct gpu_idle *idle, const struct host_work *work);
void gpu_idle_end_image(struct gpu_idle *idle);

/* The wait that takes the host longest among those that come with most steps; or NULL. */
const struct stall *gpu_idle_usual_stall(const struct gpu_idle *idle);

void idle_total_add(struct idle_total *sum, const struct idle_total *part);
