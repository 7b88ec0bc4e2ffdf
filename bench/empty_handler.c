/* The floor for any sampler that works by signals: preloaded, it takes a signal 999 times for each
 * second of the main thread's user time, and does nothing with it. */
#include "base/user_clock.h"
#include "base/variables.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

static void ignore(int number)
{
    (void)number;
}

__attribute__((constructor)) static void start(void)
{
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL);
    int fd = user_clock_open(0, NS_PER_SECOND / DEFAULT_HZ);
    if (fd < 0 || fcntl(fd, F_SETOWN, getpid()) || fcntl(fd, F_SETSIG, SIGPROF) ||
        fcntl(fd, F_SETFL, O_ASYNC) || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)) {
        perror("the baseline needs perf events");
        exit(1);
    }
}
