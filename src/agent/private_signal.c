#include "agent/private_signal.h"

#include "agent/crash.h"
#include "agent/signals.h"

#include <errno.h>
#include <ucontext.h>

__thread volatile uintptr_t private_signal_last_sp;

static void (*receive)(const siginfo_t *info, void *context);
static void *previous_handler;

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
        int saved_errno = errno;
        private_signal_last_sp = interrupted_sp(context);
        receive(info, context);
        errno = saved_errno;
        return;
    }
    void *handler = __atomic_load_n(&previous_handler, __ATOMIC_RELAXED);
    if (handler == SIG_DFL) {
        crash_on_fatal_signal(number, info, context);
    } else if (handler != SIG_IGN) {
#ifdef __GLIBC__
        /* The thread's clean-up handlers run from here, with the mask that they would have had.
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
    __atomic_store_n(&previous_handler, present.handler, __ATOMIC_RELAXED);
    struct kernel_action action = agent_action(on_private_signal);
    /* A fault of the agent's own must still be caught, so that it is reported as that. */
    mask_set(&action.mask, SIGSEGV, false);
    mask_set(&action.mask, SIGBUS, false);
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
