/* The wrappers let the C library make each change, then look at the result and step in front of
 * it. That needs no lock, and no knowledge of what each variant of signal() means. */
#include "agent/dispositions.h"

#include "agent/agent.h"
#include "agent/crash.h"
#include "agent/libc.h"
#include "agent/life.h"
#include "agent/private_signal.h"
#include "agent/signals.h"

#include <errno.h>

static struct disposition {
    struct kernel_action hidden; /* the program's, while one of the agent's is in its place */
    signal_handler *handler;     /* what the relay calls; kept for signals already on their way */
    bool takes_info;             /* that handler has SA_SIGINFO */
    bool blocks_samples;         /* the agent has added the private signal to the mask */
} dispositions[LAST_SIGNAL + 1];

static bool samples_kept_off_handlers;
static bool started_as_first; /* of a PID namespace, which watches fewer signals */

static bool is_watched(int number)
{
    static const int others[] = {SIGABRT, SIGTRAP, SIGSYS,  SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                 SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
    /* The kernel spares a container's first process all but faults, unless it has a handler. */
    for (size_t i = 0; agent.pid != 1 && i < COUNT_OF(others); i++)
        if (number == others[i])
            return true;
    return signal_can_be_fault(number);
}

static void adopt(int number);

static __attribute__((noinline)) signal_handler *before_handler(int number, siginfo_t *info,
                                                                void *context)
{
    int saved_errno = errno;
    signal_handler *handler = __atomic_load_n(&dispositions[number].handler, __ATOMIC_RELAXED);
    if (dispositions[number].hidden.flags & SA_RESETHAND && agent_owns_process()) {
        adopt(number);
        dispositions[number].hidden.flags &= ~(unsigned)SA_SIGINFO;
    }
    if (!crash_on_handled_signal(number, info, context))
        handler = crash_on_fatal_signal;
    errno = saved_errno;
    return handler;
}

/* Ends in a tail call, so that the handler's own backtrace is as it would have been. */
static void relay(int number, siginfo_t *info, void *context)
{
    signal_handler *handler = before_handler(number, info, context);
    if (ARCH_PASSES_SIGCONTEXT && handler != crash_on_fatal_signal &&
        !dispositions[number].takes_info)
        handler(number, NULL, &((ucontext_t *)context)->uc_mcontext);
    else
        handler(number, info, context);
}

static void adopt(int number)
{
    struct disposition *disposition = &dispositions[number];
    struct kernel_action action;
    if (number == PRIVATE_SIGNAL || !kernel_sigaction(number, NULL, &action) ||
        action.handler == SIG_IGN || action.handler == crash_on_fatal_signal)
        return;
    bool changed = false;
    if (action.handler == SIG_DFL) {
        changed = is_watched(number);
        disposition->hidden = action;
        action = agent_action(crash_on_fatal_signal);
    } else if ((signal_can_be_fault(number) || number == SIGABRT) && action.handler != relay) {
        changed = true;
        disposition->hidden = action;
        __atomic_store_n(&disposition->handler, action.handler, __ATOMIC_RELAXED);
        disposition->takes_info = action.flags & SA_SIGINFO;
        action.handler = relay;
        action.flags |= SA_SIGINFO;
    }
    if (samples_kept_off_handlers && action.flags & SA_ONSTACK &&
        !mask_has(&action.mask, PRIVATE_SIGNAL)) {
        changed = disposition->blocks_samples = true;
        mask_set(&action.mask, PRIVATE_SIGNAL, true);
    }
    if (changed)
        kernel_sigaction(number, &action, NULL);
}

void dispositions_start(void)
{
    started_as_first = agent.pid == 1;
    for (int number = 1; number <= LAST_SIGNAL; number++)
        if (is_watched(number))
            adopt(number);
}

static bool is_caught_for_crash(int number)
{
    struct kernel_action action;
    return kernel_sigaction(number, NULL, &action) && action.handler == crash_on_fatal_signal;
}

void dispositions_forked(void)
{
    if (agent.pid != 1 && started_as_first)
        dispositions_start();
    for (int number = 1; agent.pid == 1 && number <= LAST_SIGNAL; number++)
        if (!is_watched(number) && is_caught_for_crash(number))
            kernel_sigaction(number, &dispositions[number].hidden, NULL);
    started_as_first = agent.pid == 1;
}

void dispositions_keep_samples_off_handlers(void)
{
    if (samples_kept_off_handlers)
        return;
    samples_kept_off_handlers = true;
    for (int number = 1; number <= LAST_SIGNAL; number++)
        adopt(number);
}

static bool is_agent_handler(const void *handler)
{
    return handler == crash_on_fatal_signal || handler == relay;
}

static void after_change(int number)
{
    int saved_errno = errno;
    if (agent_owns_process()) {
        dispositions[number].blocks_samples = false;
        if (is_watched(number) || samples_kept_off_handlers)
            adopt(number);
    }
    errno = saved_errno;
}

EXPORTED int sigaction(int number, const struct sigaction *restrict action,
                       struct sigaction *restrict old)
{
    int result = NEXT(sigaction)(number, action, old);
    if (result != 0 || number < 1 || number > LAST_SIGNAL)
        return result;
    const struct kernel_action *hidden = &dispositions[number].hidden;
    if (old && is_agent_handler(old->sa_handler)) {
        old->sa_handler = hidden->handler;
        old->sa_flags = (int)hidden->flags;
        old->sa_restorer = hidden->restorer;
        *mask_in(&old->sa_mask) = hidden->mask;
    }
    if (old && dispositions[number].blocks_samples)
        mask_set(mask_in(&old->sa_mask), PRIVATE_SIGNAL, false);
    if (action)
        after_change(number);
    return result;
}

EXPORTED int __sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return sigaction(number, action, old);
}

static sighandler_t after_setter(int number, sighandler_t old)
{
    if (old == SIG_ERR || number < 1 || number > LAST_SIGNAL)
        return old;
    if (is_agent_handler(old))
        old = dispositions[number].hidden.handler;
    after_change(number);
    return old;
}

#define WRAP_SETTER(name)                                         \
    EXPORTED sighandler_t name(int number, sighandler_t handler)  \
    {                                                             \
        return after_setter(number, NEXT(name)(number, handler)); \
    }
SIGNAL_SETTERS(WRAP_SETTER)

/* A fatal signal to one's own process kills before kill() returns. Caught, it may go to another
 * thread, while this one runs on to an exit with another status. */
EXPORTED int kill(pid_t target, int number)
{
    int result = NEXT(kill)(target, number);
    if (result == 0 && is_watched(number) && agent_owns_process() &&
        (target == agent.pid || target == 0 || target == -syscall(SYS_getpgid, 0)) &&
        is_caught_for_crash(number)) {
        struct kernel_mask blocked = kernel_change_mask(SIG_BLOCK, (struct kernel_mask){0});
        if (!mask_has(&blocked, number))
            life_wait_for_death();
    }
    return result;
}
