/* Each leaf has exactly one way to be reached. harness.py lists them. */
#include "spin.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

#define LEAF(name, salt)           \
    NOINLINE void name(void)       \
    {                              \
        SPIN(0.06 + (salt) / 1e6); \
    }

LEAF(leaf_plain, 1)
LEAF(leaf_recursive, 2)
LEAF(leaf_realigned, 3)
LEAF(leaf_callback, 4)
LEAF(leaf_handler, 5)
LEAF(leaf_thread, 6)
LEAF(leaf_coroutine, 7)
LEAF(leaf_inlined, 8)
LEAF(leaf_constructor, 9)
LEAF(leaf_noreturn, 10)

static volatile int sink;

NOINLINE void middle(void)
{
    leaf_plain();
    KEEP_FRAME();
}

NOINLINE void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        leaf_recursive();
    KEEP_FRAME();
}

NOINLINE void realign(int size)
{
    _Alignas(256) volatile char aligned[256];
    volatile char *dynamic = alloca((size_t)size);
    aligned[0] = dynamic[0] = 1;
    leaf_realigned();
    sink = aligned[0] + dynamic[0];
}

static inline __attribute__((always_inline)) void inner_inline(void)
{
    leaf_inlined();
    KEEP_FRAME();
}

static inline __attribute__((always_inline)) void outer_inline(void)
{
    inner_inline();
}

NOINLINE void once(void)
{
    leaf_callback();
    KEEP_FRAME();
}

NOINLINE void handler(int number)
{
    leaf_handler();
    sink = number;
}

NOINLINE void interrupted(void)
{
    raise(SIGUSR1);
    KEEP_FRAME();
}

NOINLINE void *thread_main(void *unused)
{
    leaf_thread();
    return unused;
}

NOINLINE void coroutine(void)
{
    leaf_coroutine();
    KEEP_FRAME();
}

NOINLINE __attribute__((constructor)) void constructor(void)
{
    leaf_constructor();
    KEEP_FRAME();
}

NOINLINE _Noreturn void finish(void)
{
    leaf_noreturn();
    exit(0);
}

/* Its return address is past its own end. */
NOINLINE void last_call(void)
{
    finish();
}

int main(int count, char **arguments)
{
    static pthread_once_t flag = PTHREAD_ONCE_INIT;
    pthread_t thread;
    (void)arguments;
    middle();
    recurse(4 + count);
    realign(100 * count);
    outer_inline();
    pthread_once(&flag, once);
    signal(SIGUSR1, handler);
    interrupted();
    pthread_create(&thread, NULL, thread_main, NULL);
    pthread_join(thread, NULL);
#ifdef __GLIBC__ /* musl has no contexts */
    static char stack[65536];
    ucontext_t back;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    context.uc_link = &back;
    makecontext(&context, coroutine, 0);
    swapcontext(&back, &context);
#endif
    last_call();
}
