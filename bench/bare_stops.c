/* bare_stops PID: the least that sampling with ptrace can do. 99 times a second it stops the
 * process, reads its registers and 8 KB of its stack, and resumes it. */
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

#ifdef __mips__
#define SP 29
#else
#define SP 19
#endif
#define PERIOD_NS (1000000000 / 99)

int main(int count, char **arguments)
{
    static char stack[8192];
    pid_t pid = count > 1 ? (pid_t)strtol(arguments[1], NULL, 10) : 0;
    if (ptrace(PTRACE_SEIZE, pid, 0, 0) != 0)
        return 1;
    /* Or else it would not keep the rate on one core. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (int status;;) {
        due.tv_nsec += PERIOD_NS;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        uint64_t registers[64];
        if (ptrace(PTRACE_INTERRUPT, pid, 0, 0) != 0 || waitpid(pid, &status, __WALL) != pid ||
            ptrace(PTRACE_GETREGS, pid, 0, registers) != 0)
            return 1;
        process_vm_readv(pid, &(struct iovec){stack, sizeof stack}, 1,
                         &(struct iovec){(void *)(uintptr_t)registers[SP], sizeof stack}, 1, 0);
        ptrace(PTRACE_CONT, pid, 0, 0);
    }
}
