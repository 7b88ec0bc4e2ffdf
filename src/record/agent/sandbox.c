#include "record/agent/sandbox.h"

#include "base/user_clock.h"
#include "base/variables.h"
#include "record/agent/agent.h"
#include "record/agent/environment.h"
#include "record/agent/libc.h"
#include "record/agent/memory.h"
#include "record/agent/seccomp_filter.h"
#include "record/agent/signals/dispositions.h"
#include "record/agent/signals/private_signal.h"
#include "record/agent/thread.h"

#include <linux/seccomp.h>

#define SET_MODE_STRICT 0 /* operations of seccomp, since Linux 3.17 */
#define SET_MODE_FILTER 1
#define KNOWN_FILTER_FLAGS 0xffUL
#define SET_USER_DISPATCH 59 /* PR_SET_SYSCALL_USER_DISPATCH, since Linux 5.11 */
#define MOST_WAIT_MS 500

static enum filter_verdict worst_verdict;
/* A vfork child must not change shared state, but may use the suspended thread's thread-locals. */
static __thread struct {
    int pid;
    enum filter_verdict verdict;
} of_child;

static char *variable_for(enum filter_verdict verdict)
{
    static char no_output[] = VARIABLE_OUTPUT "=";
    static char untried_perf[] = VARIABLE_PERF "=";
    return verdict == FILTER_FORBIDS_AGENT ? no_output : verdict ? untried_perf : NULL;
}

static void sleep_briefly(void)
{
    struct kernel_time pause = kernel_time_from_ns(NS_PER_MS);
    syscall(SYS_nanosleep, &pause, NULL);
}

/* Waits for the launcher's answer, so that everything afterwards is sampled, even an exec. */
static void ask_launcher_to_sample(void)
{
    struct journal_header *launcher = agent.journal.launcher;
    uint32_t pid = (uint32_t)agent.pid;
    if (!launcher || launcher->pid_namespace != agent.journal.header->pid_namespace)
        return;
    bool has_asked = false;
    for (int i = 0; i < MOST_WAIT_MS; i++, sleep_briefly()) {
        uint32_t present = __atomic_load_n(&launcher->handover, __ATOMIC_RELAXED);
        if (present == HANDOVER_CLOSED || (has_asked && present != pid))
            return;
        if (present != HANDOVER_FREE ||
            !__atomic_compare_exchange_n(&launcher->handover, &present, pid, false,
                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            continue;
        has_asked = true;
        /* If we may not signal the launcher, it still finds the request at its next poll. */
        if (syscall(SYS_kill, launcher->pid, SIGCHLD) != 0 && errno == ESRCH)
            __atomic_store_n(&launcher->handover, HANDOVER_CLOSED, __ATOMIC_RELAXED);
    }
}

static int read_no_clock(clockid_t clock, struct timespec *time)
{
    (void)clock;
    *time = (struct timespec){0};
    return 0;
}

static int read_clock_by_system_call(clockid_t clock, struct timespec *time)
{
    uint64_t ns = sys_clock_ns(clock);
    *time = (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
    return 0;
}

/* The filter may apply to all threads, so none may still be running the agent's code. */
static void wait_for_other_threads(void)
{
    for (int i = 0; i < MOST_WAIT_MS && threads_are_at_work(); i++)
        sleep_briefly();
}

static void go_quiet(void)
{
    bool owns_process = agent_owns_process();
    bool was_recording = agent_is_recording();
    if (was_recording) {
        AGENT_NOTIFY_PROBES(flush);
        journal_stop(&agent.journal, STOP_SANDBOX);
    }
    __atomic_store_n(&agent.started, false, __ATOMIC_SEQ_CST);
    if (owns_process) {
        wait_for_other_threads();
        AGENT_NOTIFY_PROBES(withdraw);
    }
    private_signal_withdraw();
    dispositions_withdraw();
    libc.clock_gettime = read_no_clock;
    if (was_recording)
        ask_launcher_to_sample();
}

static void obey(enum filter_verdict verdict)
{
    if (!agent.started)
        return;
    if (!agent_owns_process() && !agent_is_in_copy()) {
        int pid = sys_pid();
        of_child.verdict = of_child.pid == pid ? GREATER(of_child.verdict, verdict) : verdict;
        of_child.pid = pid;
        return;
    }
    agent.perf_is_safe = !verdict && (agent.perf_is_safe || !is_under_seccomp());
    worst_verdict = GREATER(worst_verdict, verdict);
    /* Change `environ` too, since system() and popen() bypass the exec wrappers. */
    if (variable_for(worst_verdict))
        environment_replace(environ, variable_for(worst_verdict));
    if (verdict == FILTER_FORBIDS_AGENT)
        go_quiet();
    else if (verdict && agent_owns_process())
        wait_for_other_threads();
}

/* Ignores invalid filters, which programs pass on purpose to test for the kernel's support. */
static void before_filter(const struct sock_fprog *filter)
{
    if (agent.started && memory_is_readable((uintptr_t)filter, sizeof *filter) && filter->len &&
        memory_is_readable((uintptr_t)filter->filter, filter->len * sizeof *filter->filter))
        obey(seccomp_filter_judge(filter->filter, filter->len));
}

void sandbox_before_prctl(long option, long second, long third)
{
    int saved_errno = errno;
    if (option == PR_SET_SECCOMP && second == SECCOMP_MODE_FILTER)
        before_filter((const void *)third);
    else if ((option == PR_SET_SECCOMP && second == SECCOMP_MODE_STRICT) ||
             (option == SET_USER_DISPATCH && second))
        obey(FILTER_FORBIDS_AGENT);
    /* The program is making rdtsc fault, and the C library's clock_gettime uses it. */
    else if (option == PR_SET_TSC && second == PR_TSC_SIGSEGV && agent.started)
        libc.clock_gettime = read_clock_by_system_call;
    errno = saved_errno;
}

void sandbox_before_seccomp(long operation, long flags, long filter)
{
    int saved_errno = errno;
    if (operation == SET_MODE_FILTER && !((unsigned long)flags & ~KNOWN_FILTER_FLAGS))
        before_filter((const void *)filter);
    else if (operation == SET_MODE_STRICT && !flags && !filter)
        obey(FILTER_FORBIDS_AGENT);
    errno = saved_errno;
}

char *sandbox_variable(void)
{
    bool is_childs = of_child.verdict && of_child.pid == sys_pid();
    return variable_for(is_childs ? GREATER(of_child.verdict, worst_verdict) : worst_verdict);
}
