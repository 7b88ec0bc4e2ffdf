/* The one perf event that the agent uses. The launcher tries the same call. Signal-safe. */
#pragma once

#include "base/sys.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/prctl.h>

/* Opens a stopped clock of the calling thread's user time. Returns its descriptor, or -1. */
static inline int user_clock_open(uint64_t period_ns)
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
    /* A fork in another thread can keep the event alive, and it must not signal a new image. Before
     * Linux 5.13 the kernel does not know this flag. */
    for (attributes.remove_on_exec = 1;; attributes.remove_on_exec = 0) {
        int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0 || errno != EINVAL || !attributes.remove_on_exec)
            return fd;
    }
}

/* A seccomp filter may answer that call by killing the process. */
static inline bool is_under_seccomp(void)
{
    return syscall(SYS_prctl, PR_GET_SECCOMP, 0, 0, 0, 0) > 0;
}
