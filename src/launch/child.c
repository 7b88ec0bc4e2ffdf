#include "launch/child.h"

#include "attach/attach.h"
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

static void await_signals(sigset_t *awaited, struct signal_state *inherited)
{
    static const int relayed[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigemptyset(awaited);
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        sigaddset(awaited, relayed[i]);
    sigprocmask(SIG_BLOCK, awaited, &inherited->mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited->on_child);
}

static void drop_signals(const sigset_t *awaited)
{
    while (sigtimedwait(awaited, NULL, &(struct timespec){0}) > 0)
        continue;
}

/* Returns whether the child has ended. It is left as a zombie, whose clock can still be read. The
 * terminal signals the whole process group, and so does a program that calls kill(0, ...). */
static bool relay(void *context, const siginfo_t *signal)
{
    const int pid = ((const struct child_end *)context)->pid;
    int number = signal ? signal->si_signo : SIGCHLD;
    /* A terminal that hangs up tells only the leader of its session. */
    if (number != SIGCHLD && ((signal->si_code <= 0 && signal->si_pid != pid) ||
                              (number == SIGHUP && getsid(0) == getpid())))
        kill(pid, number);
    siginfo_t child = {0};
    return waitid(P_PID, (id_t)pid, &child, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           (child.si_pid && child.si_code != CLD_TRAPPED);
}

static void wait_for(struct child_end *end, const sigset_t *awaited)
{
    siginfo_t info;
    for (bool has_signal = false; !relay(end, has_signal ? &info : NULL);)
        has_signal = sigwaitinfo(awaited, &info) > 0;
    struct rusage usage = {0};
    wait4(end->pid, &end->status, 0, &usage);
    end->cpu_ns = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
    drop_signals(awaited);
}

bool child_run(const char *path, char **arguments, struct attachment *attachment,
               struct child_end *end)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return false;
    sigset_t awaited;
    struct signal_state inherited;
    await_signals(&awaited, &inherited);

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
        if (attachment && !error)
            attach_run(attachment, end->pid, &awaited, relay, end);
        wait_for(end, &awaited);
    }
    close(failure[0]);
    restore_signals(&inherited);
    errno = error;
    return !error;
}

/* Under nohup, a hang-up is none of this process's business. */
static bool ends_recording(void *unused, const siginfo_t *signal)
{
    (void)unused;
    struct sigaction action;
    return signal && signal->si_signo != SIGCHLD &&
           !(signal->si_signo == SIGHUP && sigaction(SIGHUP, NULL, &action) == 0 &&
             action.sa_handler == SIG_IGN);
}

void child_run_none(struct attachment *attachment)
{
    sigset_t awaited;
    struct signal_state inherited;
    await_signals(&awaited, &inherited);
    attach_run(attachment, 0, &awaited, ends_recording, NULL);
    drop_signals(&awaited);
    restore_signals(&inherited);
}
