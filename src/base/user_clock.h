/* The agent's perf event, a clock of a thread's user time. The launcher tests it. Signal-safe. */
#pragma once

#include "base/sys.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/prctl.h>

#ifndef PERF_FLAG_FD_CLOEXEC
#define PERF_FLAG_FD_CLOEXEC 8UL
#endif

static inline int user_clock_try(const struct perf_event_attr *attributes, int tid)
{
    return (int)syscall(SYS_perf_event_open, attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static inline struct perf_event_attr user_clock_attributes(uint64_t period_ns)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER0,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = period_ns,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}

/* Opens a disabled clock of a thread's user time, with remove_on_exec. Returns its descriptor, or
 * -1. Before Linux 5.13 neither the kernel nor its headers have that flag. */
static inline int user_clock_open_until_exec(int tid, uint64_t period_ns)
{
#ifdef PERF_ATTR_SIZE_VER7
    struct perf_event_attr attributes = user_clock_attributes(period_ns);
    attributes.remove_on_exec = 1;
    return user_clock_try(&attributes, tid);
#else
    (void)tid, (void)period_ns;
    errno = EINVAL;
    return -1;
#endif
}

/* Falls back to no remove_on_exec, which matters only if another thread's fork holds the event. */
static inline int user_clock_open(int tid, uint64_t period_ns)
{
    struct perf_event_attr attributes = user_clock_attributes(period_ns);
    int fd = user_clock_open_until_exec(tid, period_ns);
    return fd >= 0 || errno != EINVAL ? fd : user_clock_try(&attributes, tid);
}

/* A seccomp filter may kill the process for calling perf_event_open. */
static inline bool is_under_seccomp(void)
{
    return syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) > 0;
}
