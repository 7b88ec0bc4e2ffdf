/* The one perf event that the agent uses. The launcher tries the same call. Signal-safe. */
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

/* Opens a stopped clock of a thread's user time. Returns its descriptor, or -1. */
static inline int user_clock_open(int tid, uint64_t period_ns)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER0,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = period_ns,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
#ifdef PERF_ATTR_SIZE_VER7
    /* A fork in another thread can keep the event alive, and it must not signal a new image. Before
     * Linux 5.13 neither the kernel nor its headers know this flag. */
    attributes.remove_on_exec = 1;
    int fd = user_clock_try(&attributes, tid);
    if (fd >= 0 || errno != EINVAL)
        return fd;
    attributes.remove_on_exec = 0;
#endif
    return user_clock_try(&attributes, tid);
}

/* A seccomp filter may answer that call by killing the process. */
static inline bool is_under_seccomp(void)
{
    return syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) > 0;
}
