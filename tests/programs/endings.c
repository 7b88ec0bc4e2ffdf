/* Works for a known time, then ends in the way that its argument names. */
#include "modes.h"
#include "spin.h"

#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int *volatile nowhere = (int *)16;
static volatile int zero;

NOINLINE static void early_work(void)
{
    SPIN(0.25);
}

NOINLINE static void last_work(void)
{
    SPIN(0.05);
}

NOINLINE static void segfault(void)
{
    *nowhere = 1; /* the faulting store */
}

NOINLINE static void aborting(void)
{
    abort();
}

NOINLINE static void dividing(void)
{
    zero = getpid() / zero;
}

NOINLINE static void null_call(void)
{
    ((void (*)(void))nowhere)();
    KEEP_FRAME();
}

NOINLINE static void overflow(void)
{
    volatile char padding[200];
    padding[0] = 1;
    if (!zero)
        overflow();
    zero = padding[0] == 2;
}

static void *call(void *function)
{
    ((void (*)(void))function)();
    return NULL;
}

static void on_thread(void (*function)(void))
{
    pthread_t thread;
    pthread_create(&thread, NULL, call, function);
    pthread_join(thread, NULL);
}

static void thread_segfault(void)
{
    on_thread(segfault);
}

static void thread_overflow(void)
{
    on_thread(overflow);
}

static void quick_exit_7(void)
{
    _exit(7);
}

static void kill_self(void)
{
    raise(SIGKILL);
}

static void kill_group(void)
{
    kill(0, SIGKILL);
}

NOINLINE static void terminate(void)
{
    raise(SIGTERM);
    KEEP_FRAME();
}

static void killed_child(void)
{
    if (fork() == 0)
        kill_self();
    wait(NULL);
}

static void wait_for_signal(void)
{
    puts("ready");
    for (;;)
        pause();
}

/* The handlers print what they see, to be compared with a run without Stackfall. */
static void describe(int number, siginfo_t *info, void *context)
{
    void *frames[32];
    stack_t stack;
    sigset_t mask;
    (void)context;
    sigaltstack(NULL, &stack);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    printf("signal %d code %d at nowhere %d frames %d stack flags %d blocked %d %d\n", number,
           info->si_code, number == SIGSEGV && info->si_addr == nowhere, backtrace(frames, 32),
           stack.ss_flags, sigismember(&mask, number), sigismember(&mask, SIGUSR1));
}

static void describe_and_raise(int number, siginfo_t *info, void *context)
{
    describe(number, info, context);
    signal(number, SIG_DFL);
    raise(number);
}

static void describe_and_abort(int number, siginfo_t *info, void *context)
{
    describe(number, info, context);
    abort();
}

static void describe_and_exit(int number, siginfo_t *info, void *context)
{
    describe(number, info, context);
    _exit(9);
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), unsigned flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = (int)(SA_SIGINFO | flags)};
    sigaction(number, &action, NULL);
}

#define HANDLED(name, number, handler, flags, cause) \
    static void name(void)                           \
    {                                                \
        handle(number, handler, flags);              \
        cause();                                     \
    }

static void overflow_with_own_stack(void)
{
    static char stack[65536];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    overflow();
}

HANDLED(handler_raises, SIGSEGV, describe_and_raise, 0, segfault)
HANDLED(handler_aborts, SIGSEGV, describe_and_abort, 0, segfault)
HANDLED(handler_exits, SIGSEGV, describe_and_exit, SA_NODEFER, segfault)
HANDLED(handler_resets, SIGSEGV, describe, SA_RESETHAND | SA_ONSTACK, segfault)
HANDLED(abort_handler_returns, SIGABRT, describe, 0, aborting)
HANDLED(overflow_handled, SIGSEGV, describe_and_raise, SA_ONSTACK, overflow_with_own_stack)
HANDLED(overflow_without_stack, SIGSEGV, describe_and_exit, SA_ONSTACK, overflow)

int main(int count, char **arguments)
{
    static const struct mode modes[] = {MODE(segfault),
                                        MODE(aborting),
                                        MODE(dividing),
                                        MODE(null_call),
                                        MODE(overflow),
                                        MODE(thread_segfault),
                                        MODE(thread_overflow),
                                        MODE(quick_exit_7),
                                        MODE(kill_self),
                                        MODE(kill_group),
                                        MODE(terminate),
                                        MODE(killed_child),
                                        MODE(wait_for_signal),
                                        MODE(handler_raises),
                                        MODE(handler_aborts),
                                        MODE(handler_exits),
                                        MODE(handler_resets),
                                        MODE(abort_handler_returns),
                                        MODE(overflow_handled),
                                        MODE(overflow_without_stack),
                                        {0}};
    (void)count;
    early_work();
    last_work();
    int status = run_mode(modes, arguments);
    KEEP_FRAME();
    return status;
}
