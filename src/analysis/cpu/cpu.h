/* Where CPU time went. Weights are nanoseconds. */
#pragma once

#include "analysis/processes.h"
#include "model/call_tree.h"

struct stack_time {
    uint64_t samples;
    uint64_t all_ns;
    uint64_t system_ns;
    uint64_t last_ns; /* when it was last sampled */
};

struct thread_time {
    uint32_t thread;
    uint64_t samples;
    uint64_t ns;
};

struct cpu_profile {
    uint64_t period_ns; /* as asked for; 0 if sampling was off */
    enum journal_sampler sampler;
    uint64_t samples;
    uint64_t perf_samples;
    uint64_t by_truncation[TRUNCATION_KINDS]; /* samples; TRUNCATION_NONE counts complete ones */
    uint64_t sampled_ns;
    uint64_t system_ns;    /* the part of that spent in the kernel */
    uint64_t unsampled_ns; /* CPU time that the kernel counted but no sample covers */
    uint64_t stackless_ns; /* time of samples that came too late to get a user stack */
    VECTOR(struct stack_time) stacks;
    VECTOR(struct thread_time) threads;  /* after cpu_finish(): the busiest first */
    VECTOR(uint64_t) function_system_ns; /* by function */
    struct call_tree tree;
};

void cpu_deinit(struct cpu_profile *cpu);
void cpu_observe_sample(struct cpu_profile *cpu, struct processes *processes,
                        const struct event *event);

/* Computes the CPU time that the samples missed. Valid only if the filter keeps whole processes;
 * `everything` says that it keeps all of them. */
void cpu_count_unsampled(struct cpu_profile *cpu, struct processes *processes, bool everything);
void cpu_finish(struct cpu_profile *cpu, struct frames *frames);

/* Describes the source of the samples, such as "CPU timer". NULL if the agent took none. */
const char *cpu_source(const struct cpu_profile *cpu);

/* Samples per second of sampled CPU time. */
double cpu_rate(const struct cpu_profile *cpu);

/* All the time that is shown as NAME_UNSAMPLED. */
static inline uint64_t cpu_unsampled_ns(const struct cpu_profile *cpu)
{
    return cpu->unsampled_ns + cpu->stackless_ns;
}

static inline uint64_t cpu_total_ns(const struct cpu_profile *cpu)
{
    return cpu->sampled_ns + cpu_unsampled_ns(cpu);
}

static inline uint64_t cpu_requested_hz(const struct cpu_profile *cpu)
{
    return cpu->period_ns ? (NS_PER_SECOND + cpu->period_ns / 2) / cpu->period_ns : 0;
}
