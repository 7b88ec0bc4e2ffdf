/* Times a warm walk of 32 frames, by the preloaded agent and by libunwind, in turns. Prints the
 * depth, then a line for each round with the nanoseconds per frame of the agent's walk, of its
 * look-up of a recurring stack, and of libunwind.
 *
 * The agent's figure is for all that a probe pays for a stack: it also finds the stack's number in
 * the journal, and walks one frame of its own. */
#define UNW_LOCAL_ONLY
#include "base/sys.h"
#include "record/agent/probe.h"

#include <dlfcn.h>
#include <libunwind.h>
#include <stdio.h>

#define DEPTH 32
#define ROUNDS 31
#ifndef WALKS
#define WALKS 20000
#endif

static const struct agent_api *agent;

static double per_frame(uint64_t start_ns)
{
    return (double)(sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / WALKS / DEPTH;
}

#define TIME_AGENT(walk)                              \
    start = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);    \
    for (int i = 0; i < WALKS; i++) {                 \
        struct agent_thread *thread = agent->enter(); \
        if (!thread || !agent->walk(thread))          \
            return 1;                                 \
        agent->leave(thread);                         \
    }                                                 \
    printf("%f ", per_frame(start))

static __attribute__((noinline)) int measure(void)
{
    void *frames[2 * DEPTH];
    printf("%d\n", unw_backtrace(frames, 2 * DEPTH));
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start;
        TIME_AGENT(stack);
        TIME_AGENT(recurring_stack);
        start = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        for (int i = 0; i < WALKS; i++)
            unw_backtrace(frames, 2 * DEPTH);
        printf("%f\n", per_frame(start));
    }
    return 0;
}

/* Distinct functions with frames of different sizes, so that no rule serves two frames. */
#define LEVEL(name, callee, size)                   \
    static __attribute__((noinline)) int name(void) \
    {                                               \
        volatile char padding[size];                \
        padding[0] = 0;                             \
        int result = callee();                      \
        return result + padding[0];                 \
    }
#define THREE(name, callee, size) \
    LEVEL(name##_c, callee, size) \
    LEVEL(name##_b, name##_c, (size) + 16) LEVEL(name, name##_b, (size) + 48)
#define NINE(name, callee, size)  \
    THREE(name##_z, callee, size) \
    THREE(name##_y, name##_z, (size) + 64) THREE(name, name##_y, (size) + 128)

NINE(inner, measure, 8)
NINE(middle, inner, 24)
NINE(outer, middle, 40)

int main(void)
{
    agent = dlsym(RTLD_DEFAULT, AGENT_API_SYMBOL);
    return !agent || outer();
}
