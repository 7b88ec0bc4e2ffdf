#include "probes/cpu/perf_clock.h"

#include "base/sys.h"
#include "base/user_clock.h"

#include <errno.h>

void *perf_clock_open(uint64_t period_ns, int signal_number, size_t page_size)
{
    int fd = user_clock_open(period_ns);
    if (fd < 0)
        return NULL;
    struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = sys_tid()};
    void *clock = sys_map(page_size, MAP_SHARED, fd, 0);
    bool running = clock && syscall(SYS_fcntl, fd, F_SETOWN_EX, &owner) == 0 &&
                   syscall(SYS_fcntl, fd, F_SETSIG, signal_number) == 0 &&
                   syscall(SYS_fcntl, fd, F_SETFL, O_ASYNC) == 0 &&
                   syscall(SYS_ioctl, fd, PERF_EVENT_IOC_REFRESH, PERF_CLOCK_SIGNALS) == 0;
    int error = errno;
    if (clock && !running)
        perf_clock_close(clock, page_size);
    sys_close(fd);
    errno = error;
    return running ? clock : NULL;
}

void perf_clock_close(void *clock, size_t page_size)
{
    sys_unmap(clock, page_size);
}
