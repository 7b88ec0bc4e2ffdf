#include "launch/child.h"

#include "attach/attach.h"
#include "base/sys.h"
#include "launch/handover.h"
#include "launch/witness.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#define LAST_RELAYED_SIGNAL 64
#define HANDOVER_INTERVAL_NS (100 * NS_PER_MS)

struct child {
    int pid;
    sigset_t awaited;
    struct witness witness;
    struct handover *handover;
};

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

/* Job control must stop and continue this process itself, and faults are its own. */
static bool is_relayed(int number)
{
    static const int kept[] = {SIGKILL, SIGSTOP, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU,
                               SIGSEGV, SIGBUS,  SIGILL,  SIGFPE,  SIGTRAP, SIGSYS};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (number == kept[i])
            return false;
    return true;
}

static bool asks_to_end(int number)
{
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM ||
           number == SIGUSR1 || number == SIGUSR2;
}

static void await_signals(bool (*is_wanted)(int number), sigset_t *awaited,
                          struct signal_state *inherited)
{
    sigemptyset(awaited);
    for (int number = 1; number <= LAST_RELAYED_SIGNAL; number++)
        if (number == SIGCHLD || is_wanted(number))
            sigaddset(awaited, number);
    sigprocmask(SIG_BLOCK, awaited, &inherited->mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited->on_child);
}

static void drop_signals(const sigset_t *awaited)
{
    while (sigtimedwait(awaited, NULL, &(struct timespec){0}) > 0)
        continue;
}

/* Whether the signal was meant for the program, and has not reached it. */
static bool needs_relaying(struct child *child, const siginfo_t *signal)
{
    bool is_own =
        signal->si_code == SI_KERNEL ? signal->si_signo == SIGXCPU : signal->si_pid == getpid();
    if (signal->si_signo == SIGCHLD || is_own || signal->si_pid == child->pid)
        return false;
    /* A terminal that hangs up tells only the leader of its session. */
    if (signal->si_signo == SIGHUP && signal->si_code == SI_KERNEL && getsid(0) == getpid())
        return true;
    return syscall(SYS_getpgid, child->pid) != syscall(SYS_getpgid, 0) ||
           !witness_saw(&child->witness, signal);
}

/* Returns whether the child has ended. It is left as a zombie, whose clock can still be read. */
static bool relay(void *context, const siginfo_t *signal)
{
    struct child *child = context;
    if (signal && needs_relaying(child, signal)) {
        if (signal->si_code == SI_QUEUE)
            syscall(SYS_rt_sigqueueinfo, child->pid, signal->si_signo, signal);
        else
            kill(child->pid, signal->si_signo);
    }
    if (child->handover)
        handover_serve(child->handover);
    siginfo_t state = {0};
    return waitid(P_PID, (id_t)child->pid, &state, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           (state.si_pid && state.si_code != CLD_TRAPPED);
}

static void wait_for(struct child *child, struct child_end *end)
{
    static const struct timespec interval = {.tv_nsec = HANDOVER_INTERVAL_NS};
    siginfo_t info;
    for (bool has_signal = false; !relay(child, has_signal ? &info : NULL);) {
        if (child->handover &&
            handover_run_if_asked(child->handover, child->pid, &child->awaited, relay, child))
            has_signal = false;
        else
            has_signal =
                sigtimedwait(&child->awaited, &info, child->handover ? &interval : NULL) > 0;
    }
    struct rusage usage = {0};
    wait4(child->pid, &end->status, 0, &usage);
    end->cpu_ns = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
    drop_signals(&child->awaited);
}

bool child_run(const char *path, char **arguments, struct attachment *attachment,
               struct handover *handover, struct child_end *end)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return false;
    struct child child = {.handover = handover};
    struct signal_state inherited;
    await_signals(is_relayed, &child.awaited, &inherited);

    child.pid = fork();
    *end = (struct child_end){.pid = child.pid};
    int error = end->pid < 0 ? errno : 0;
    if (end->pid == 0) {
        restore_signals(&inherited);
        execvp(path, arguments);
        error = errno;
        _exit(write(failure[1], &error, sizeof error) == sizeof error ? 1 : 2);
    }
    close(failure[1]);
    if (end->pid > 0) {
        witness_start(&child.witness, &child.awaited, arguments);
        while (read(failure[0], &error, sizeof error) < 0 && errno == EINTR)
            continue;
        if (attachment && !error)
            attach_run(attachment, child.pid, &child.awaited, relay, &child);
        wait_for(&child, end);
        witness_stop(&child.witness);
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
    return signal && asks_to_end(signal->si_signo) &&
           !(signal->si_signo == SIGHUP && sigaction(SIGHUP, NULL, &action) == 0 &&
             action.sa_handler == SIG_IGN);
}

void child_run_none(struct attachment *attachment)
{
    sigset_t awaited;
    struct signal_state inherited;
    await_signals(asks_to_end, &awaited, &inherited);
    attach_run(attachment, 0, &awaited, ends_recording, NULL);
    drop_signals(&awaited);
    restore_signals(&inherited);
}
