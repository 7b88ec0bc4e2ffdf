#include "record/probes/cpu/perf_clock.h"

#include "base/sys.h"
#include "base/user_clock.h"
#include "record/agent/agent.h"
#include "record/agent/descriptors.h"
#include "record/agent/signals/private_signal.h"

#include <errno.h>

struct opening {
    int tid;
    uint64_t period_ns;
    void *clock;
};

static void open_clock(void *argument)
{
    struct opening *opening = argument;
    int fd = user_clock_open(opening->tid, opening->period_ns);
    if (fd < 0)
        return;
    struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = opening->tid};
    void *clock = sys_map(agent.page_size, MAP_SHARED, fd, 0);
    bool running = clock && syscall(SYS_fcntl, fd, F_SETOWN_EX, &owner) == 0 &&
                   syscall(SYS_fcntl, fd, F_SETSIG, PRIVATE_SIGNAL) == 0 &&
                   syscall(SYS_fcntl, fd, F_SETFL, O_ASYNC) == 0 &&
                   syscall(SYS_ioctl, fd, PERF_EVENT_IOC_REFRESH, PERF_CLOCK_SIGNALS) == 0;
    int error = errno;
    if (clock && !running)
        perf_clock_close(clock);
    sys_close(fd);
    errno = error;
    opening->clock = running ? clock : NULL;
}

void *perf_clock_open(uint64_t period_ns)
{
    struct opening opening = {sys_tid(), period_ns};
    descriptors_use(open_clock, &opening);
    return opening.clock;
}

void perf_clock_close(void *clock)
{
    sys_unmap(clock, agent.page_size);
}
