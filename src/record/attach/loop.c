/* The sampling loop. It runs on its own thread, so that it can change its priority and affinity
 * freely, and so that its exit makes the kernel detach any tracee that has not stopped yet. The
 * main thread is only a watchdog: see watch(). */
#include "record/attach/cpu_accounting.h"
#include "record/attach/ptrace_samples.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>

#define TICK_SIGNAL SIGALRM
#define NOTIFY_THREAD 4 /* SIGEV_THREAD_ID */
#define ACCOUNTING_INTERVAL_NS (100 * NS_PER_MS)
#define LOAD_INTERVAL_NS (500 * NS_PER_MS)
#define MOST_LOAD_PERCENT 40
#define LONGEST_WAIT_FOR_STOPS_NS (100 * NS_PER_MS)

enum phase {
    PHASE_SAFE, /* only main threads have been stopped, so no exec can be waiting for us */
    PHASE_WATCHED,
    PHASE_ENDED,
};

struct loop {
    struct attachment *attachment;
    sigset_t signals;
    attach_listener *listener;
    void *context;
    int timer;
    uint64_t due_ns;
    uint64_t deadline_ns;
    uint64_t timer_ns;
    uint64_t interval_ns;
    uint64_t accounting_ns;
    uint64_t load_start_ns;
    uint64_t busy_ns; /* since load_start_ns */
    uint32_t rounds;  /* counts wake-ups; watch() reads this and `phase` */
    uint32_t phase;
};

static uint64_t clock_ns(void)
{
    return sys_clock_ns(CLOCK_MONOTONIC);
}

/* While a tracee is stopped, any wait of ours for a CPU delays it too. So use real-time priority,
 * but the lowest, which delays no other real-time work. */
static void raise_priority(const struct attachment *attachment)
{
    if (attachment->sampler->stopped)
        syscall(SYS_sched_setscheduler, 0, SCHED_FIFO, &(struct sched_param){1});
}

/* The timer is periodic where possible, so most ticks need no timer_settime call. */
static void set_timer(struct loop *loop)
{
    uint64_t due_ns = LESSER(loop->due_ns, loop->accounting_ns + ACCOUNTING_INTERVAL_NS);
    due_ns = loop->deadline_ns ? LESSER(due_ns, loop->deadline_ns) : due_ns;
    bool repeats = due_ns == loop->timer_ns + loop->interval_ns;
    bool is_regular = due_ns - loop->timer_ns == loop->attachment->period_ns;
    loop->timer_ns = due_ns;
    if (repeats && loop->interval_ns)
        return;
    loop->interval_ns = is_regular ? loop->attachment->period_ns : 0;
    struct kernel_time times[] = {kernel_time_from_ns(loop->interval_ns),
                                  kernel_time_from_ns(due_ns)};
    syscall(SYS_timer_settime, loop->timer, TIMER_ABSTIME, times, NULL);
}

/* With one CPU, all our work takes time from the target, so account less often. */
static uint64_t accounting_interval(const struct attachment *attachment)
{
    return attachment->cpus.count > 1 ? ACCOUNTING_INTERVAL_NS : 4 * ACCOUNTING_INTERVAL_NS;
}

/* Halves the rate while ptrace sampling takes too much of a CPU, and restores it afterwards. */
static void keep_load_down(struct loop *loop)
{
    struct attachment *attachment = loop->attachment;
    uint64_t elapsed_ns = attachment->now_ns - loop->load_start_ns;
    if (elapsed_ns < LOAD_INTERVAL_NS || !attachment->sampler->stopped)
        return;
    uint64_t percent = loop->busy_ns * 100 / elapsed_ns;
    if (percent > MOST_LOAD_PERCENT && attachment->period_ns < ACCOUNTING_INTERVAL_NS)
        attachment->period_ns *= 2;
    else if (percent < MOST_LOAD_PERCENT / 4 &&
             attachment->period_ns > attachment->options.period_ns)
        attachment->period_ns /= 2;
    loop->load_start_ns = attachment->now_ns;
    loop->busy_ns = 0;
}

static void on_timer(struct loop *loop)
{
    struct attachment *attachment = loop->attachment;
    if (attachment->now_ns >= loop->due_ns)
        loop->due_ns = attachment->sampler->tick(attachment);
    if (attachment->now_ns >= loop->accounting_ns) {
        /* SIGCHLDs merge, so a tracee's exit may have had no signal of its own. */
        ptrace_serve(attachment);
        cpu_accounting_update(attachment);
        keep_load_down(loop);
        attachment->is_over |= loop->listener(loop->context, NULL);
        loop->accounting_ns = attachment->now_ns + accounting_interval(attachment);
    }
    if (loop->deadline_ns && attachment->now_ns >= loop->deadline_ns) {
        attachment->is_over = true;
        if (!attachment_is_whole_recording(attachment))
            attachment->launcher->stop = STOP_DURATION;
    }
    set_timer(loop);
}

static void wait_for_stops(struct attachment *attachment)
{
    uint64_t deadline_ns = clock_ns() + LONGEST_WAIT_FOR_STOPS_NS;
    for (ptrace_serve(attachment); attachment->stops.pending.count && clock_ns() < deadline_ns;
         ptrace_serve(attachment))
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
}

void attach_suspend(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    syscall(SYS_tgkill, sys_pid(), sys_tid(), SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

/* On Ctrl-Z, wait until no thread is traced: it would stay stopped for as long as we do. */
static void suspend_if_due(struct attachment *attachment)
{
    if (!attachment->suspension || attachment->stops.pending.count)
        return;
    attachment->suspension = false;
    attach_suspend();
    attachment->now_ns = clock_ns();
}

static void on_signal(struct loop *loop, const siginfo_t *info)
{
    struct attachment *attachment = loop->attachment;
    if (info->si_signo == SIGCHLD)
        ptrace_serve(attachment);
    if (info->si_signo == SIGCONT)
        attachment->suspension = false;
    if (info->si_signo == SIGTSTP && (!attachment->child || info->si_pid == attachment->own_pid))
        attachment->suspension = true;
    else if (info->si_signo != SIGCHLD ||
             (info->si_code != CLD_TRAPPED && info->si_code != CLD_STOPPED))
        attachment->is_over |= loop->listener(loop->context, info);
}

static void enter_phase(struct loop *loop, enum phase phase)
{
    __atomic_store_n(&loop->phase, phase, __ATOMIC_RELEASE);
    syscall(SYS_futex, &loop->phase, FUTEX_WAKE, 1);
}

static void run_until_over(struct loop *loop)
{
    struct attachment *attachment = loop->attachment;
    set_timer(loop);
    while (!attachment->is_over && !attachment->launcher->stop) {
        siginfo_t info;
        attachment->asleep_ns = clock_ns();
        loop->busy_ns += attachment->asleep_ns - attachment->now_ns;
        int number = sigwaitinfo(&loop->signals, &info);
        attachment->now_ns = clock_ns();
        __atomic_add_fetch(&loop->rounds, 1, __ATOMIC_RELAXED);
        if (number == TICK_SIGNAL && info.si_code != SI_USER && info.si_code != SI_KERNEL)
            on_timer(loop);
        else if (number > 0)
            on_signal(loop, &info);
        suspend_if_due(attachment);
        if (loop->phase == PHASE_SAFE && attachment->stops.has_had_non_main)
            enter_phase(loop, PHASE_WATCHED);
    }
    attachment->is_over = true;
}

static void *sample(void *argument)
{
    struct loop *loop = argument;
    struct attachment *attachment = loop->attachment;
    struct kernel_event event = {.signal = TICK_SIGNAL, .how = NOTIFY_THREAD, .thread = sys_tid()};
    bool has_timer = syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &loop->timer) == 0;
    if (!has_timer)
        attachment_note(attachment, "Nothing is sampled: no timer can be made (%s)",
                        strerror(errno));
    raise_priority(attachment);
    attachment->now_ns = clock_ns();
    loop->deadline_ns = attachment->launcher->deadline_ns;
    /* With -p or -a, -d is the normal way to end, so the report must not show it as a limit. */
    if (attachment_is_whole_recording(attachment))
        attachment->launcher->deadline_ns = 0;
    cpu_accounting_begin(attachment);
    loop->due_ns = attachment->sampler->start(attachment);
    uint64_t start_ns = loop->load_start_ns = attachment->now_ns = clock_ns();
    loop->accounting_ns = start_ns + ACCOUNTING_INTERVAL_NS;
    /* Setup is slow on a board, so do not count it towards -d, unless the target is our child,
     * which has been running meanwhile. */
    if (loop->deadline_ns && attachment_is_whole_recording(attachment))
        loop->deadline_ns += start_ns - attachment->launcher->start_ns;
    if (has_timer) {
        run_until_over(loop);
        syscall(SYS_timer_delete, loop->timer);
    }
    wait_for_stops(attachment);
    attachment->now_ns = clock_ns();
    if (attachment->sampler->catch_up)
        attachment->sampler->catch_up(attachment);
    cpu_accounting_end(attachment);
    attachment->summary.elapsed_ns = attachment->now_ns - start_ns;
    enter_phase(loop, PHASE_ENDED);
    return NULL;
}

/* A sampling thread that makes no progress may be deadlocked with an exec: see stops_reap_dead().
 * The very first stop of a non-main thread can cause that, so check in PHASE_SAFE too. */
static void watch(struct loop *loop)
{
    uint32_t rounds = 0;
    for (uint32_t phase;
         (phase = __atomic_load_n(&loop->phase, __ATOMIC_ACQUIRE)) != PHASE_ENDED;) {
        struct kernel_time interval = kernel_time_from_ns(
            phase == PHASE_SAFE ? NS_PER_SECOND : accounting_interval(loop->attachment) / 4);
        syscall(SYS_futex, &loop->phase, FUTEX_WAIT, phase, &interval);
        uint32_t before = rounds;
        rounds = __atomic_load_n(&loop->rounds, __ATOMIC_RELAXED);
        if (rounds == before)
            stops_reap_dead(&loop->attachment->stops);
    }
}

/* Blocks SIGTTOU and SIGPIPE, so that a message on stderr cannot suspend or kill the recorder. */
void attach_run(struct attachment *attachment, int child, const sigset_t *awaited,
                attach_listener *listener, void *context)
{
    struct loop loop = {attachment, *awaited, listener, context};
    sigset_t before;
    sigaddset(&loop.signals, TICK_SIGNAL);
    sigaddset(&loop.signals, SIGCHLD);
    sigaddset(&loop.signals, SIGTSTP);
    sigset_t blocked = loop.signals;
    sigaddset(&blocked, SIGTTOU);
    sigaddset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    attachment->child = child;
    proc_raise_descriptor_limit();
    binaries_survive_truncation();
    int niceness = proc_set_niceness(PROC_LEAST_NICE);

    pthread_t thread;
    int error = pthread_create(&thread, NULL, sample, &loop);
    if (error) {
        attachment_note(attachment, "Nothing is sampled: no thread can be made (%s)",
                        strerror(error));
    } else {
        watch(&loop);
        pthread_join(thread, NULL);
    }
    proc_set_niceness(niceness);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
