#include "cli/child.h"

#include "base/sys.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

/* What the program must inherit, though this process changes it. */
struct signal_state {
    sigset_t mask;
    struct sigaction on_child;
};

static void restore_signals(const struct signal_state *state)
{
    sigaction(SIGCHLD, &state->on_child, NULL);
    sigprocmask(SIG_SETMASK, &state->mask, NULL);
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * 1000;
}

/* The terminal signals the whole process group, and so does a program that calls kill(0, ...). */
static void wait_for(struct child_end *end, const sigset_t *awaited)
{
    struct rusage usage = {0};
    while (wait4(end->pid, &end->status, WNOHANG, &usage) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(awaited, &info);
        bool from_outside = number > 0 && info.si_code <= 0 && info.si_pid != end->pid;
        /* A terminal that hangs up tells only the leader of its session. */
        if (number != SIGCHLD && (from_outside || (number == SIGHUP && getsid(0) == getpid())))
            kill(end->pid, number);
    }
    end->cpu_ns = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
    while (sigtimedwait(awaited, NULL, &(struct timespec){0}) > 0)
        continue;
}

bool child_run(const char *path, char **arguments, struct child_end *end)
{
    static const int relayed[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return false;
    sigset_t awaited;
    sigemptyset(&awaited);
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        sigaddset(&awaited, relayed[i]);
    struct signal_state inherited;
    sigprocmask(SIG_BLOCK, &awaited, &inherited.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);

    *end = (struct child_end){.pid = fork()};
    int error = end->pid < 0 ? errno : 0;
    if (end->pid == 0) {
        restore_signals(&inherited);
        execvp(path, arguments);
        error = errno;
        _exit(write(failure[1], &error, sizeof error) == sizeof error ? 1 : 2);
    }
    close(failure[1]);
    if (end->pid > 0) {
        while (read(failure[0], &error, sizeof error) < 0 && errno == EINTR)
            continue;
        wait_for(end, &awaited);
    }
    close(failure[0]);
    restore_signals(&inherited);
    errno = error;
    return !error;
}
