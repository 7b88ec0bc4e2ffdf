#include "record/agent/signals/private_signal.h"

#include "record/agent/signals/crash.h"
#include "record/agent/signals/interruptions.h"
#include "record/agent/signals/signals.h"
#include "record/agent/thread.h"

#include <errno.h>
#include <ucontext.h>

__thread volatile uintptr_t private_signal_last_sp;
__thread bool private_signal_is_in_handler;

static void (*receive)(const siginfo_t *info, void *context);
static struct kernel_action previous;

static bool is_ours(const siginfo_t *info)
{
    return private_signal_is_timer(info->si_code) || info->si_code == POLL_IN ||
           info->si_code == POLL_HUP;
}

/* Not inlined, since the handler may have very little stack. */
static __attribute__((noinline)) uintptr_t interrupted_sp(const void *context)
{
    struct unwind_registers registers;
    arch_context_registers(context, &registers);
    return (uintptr_t)registers.values[ARCH_UNWINDER.sp];
}

static void on_private_signal(int number, siginfo_t *info, void *context)
{
    if (is_ours(info)) {
        if (!threads_begin_work())
            return;
        int saved_errno = errno;
        private_signal_last_sp = interrupted_sp(context);
        if (mask_has_faults(mask_in(&((ucontext_t *)context)->uc_sigmask)))
            kernel_change_mask(SIG_UNBLOCK, mask_of_faults(true));
        private_signal_is_in_handler = true;
        receive(info, context);
        private_signal_is_in_handler = false;
        interruptions_undo(context);
        errno = saved_errno;
        threads_end_work();
        return;
    }
    void *handler = __atomic_load_n(&previous.handler, __ATOMIC_RELAXED);
    if (handler == SIG_DFL) {
        crash_on_fatal_signal(number, info, context);
    } else if (handler != SIG_IGN) {
#ifdef __GLIBC__
        /* glibc's cancellation runs the clean-up handlers from here, so restore the thread's mask.
         * musl's handler instead sends the signal again, and needs it blocked. */
        kernel_change_mask(SIG_SETMASK, *mask_in(&((ucontext_t *)context)->uc_sigmask));
#endif
        ((signal_handler *)handler)(number, info, context);
    }
}

static bool install(void)
{
    struct kernel_action present;
    if (!kernel_sigaction(PRIVATE_SIGNAL, NULL, &present))
        return false;
    if (present.handler == on_private_signal)
        return true;
    previous = present;
    struct kernel_action action = agent_action(on_private_signal);
    action.mask = mask_of_faults(false);
    return kernel_sigaction(PRIVATE_SIGNAL, &action, NULL);
}

bool private_signal_start(void (*receiver)(const siginfo_t *info, void *context))
{
    receive = receiver;
    return install();
}

void private_signal_reclaim(void)
{
    if (receive)
        install();
}

/* SIG_IGN discards the pending instances in all threads. If the previous action was SIG_DFL, the
 * signal stays ignored, since the launcher may still be sending one. */
void private_signal_withdraw(void)
{
    if (!receive)
        return;
    receive = NULL;
    kernel_sigaction(PRIVATE_SIGNAL, &(struct kernel_action){.handler = SIG_IGN}, NULL);
    if (previous.handler != SIG_DFL)
        kernel_sigaction(PRIVATE_SIGNAL, &previous, NULL);
}

/* timer_create reserves an entry in the signal queue, so it fails with EAGAIN if that is full. */
static bool is_queue_full(void)
{
    struct kernel_event event = {.how = SIGEV_NONE};
    int timer;
    if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) != 0)
        return errno == EAGAIN;
    syscall(SYS_timer_delete, timer);
    return false;
}

bool private_signal_has_overflowed(const siginfo_t *info, bool is_handled)
{
    struct agent_thread *thread = thread_current;
    if (info->si_signo != SIGIO || info->si_code != SI_KERNEL || !agent.started || !thread ||
        !thread->has_had_perf_clock)
        return false;
    int saved_errno = errno;
    bool has_overflowed = !is_handled || is_queue_full();
    if (has_overflowed)
        AGENT_NOTIFY_PROBES(queue_full);
    errno = saved_errno;
    return has_overflowed;
}

static struct kernel_mask private_mask(void)
{
    struct kernel_mask mask = {0};
    mask_set(&mask, PRIVATE_SIGNAL, true);
    return mask;
}

bool private_signal_block(bool blocked)
{
    struct kernel_mask old = kernel_change_mask(blocked ? SIG_BLOCK : SIG_UNBLOCK, private_mask());
    return mask_has(&old, PRIVATE_SIGNAL);
}

void private_signal_drain(void)
{
    struct kernel_mask mask = private_mask();
    struct kernel_time no_wait = {0};
    while (receive && syscall(SYS_rt_sigtimedwait, &mask, NULL, &no_wait, sizeof mask) > 0)
        continue;
}
