/* The C library starts the threads of SIGEV_THREAD timers itself, so the callback is wrapped. Its
 * only argument belongs to the program, so each distinct callback needs its own entry function. */
#include "record/agent/agent.h"
#include "record/agent/hooks/thread.h"
#include "record/agent/libc.h"

typedef void timer_callback(union sigval value);

#define TIMER_ENTRIES(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define COUNT_ENTRY(index) +1

static timer_callback *timer_callbacks[0 TIMER_ENTRIES(COUNT_ENTRY)];

static timer_callback *begin_timer_thread(size_t index)
{
    thread_hooks_adopt();
    return timer_callbacks[index];
}

#define DEFINE_ENTRY(index)                             \
    static void timer_entry_##index(union sigval value) \
    {                                                   \
        begin_timer_thread(index)(value);               \
    }
TIMER_ENTRIES(DEFINE_ENTRY)

static timer_callback *entry_for(timer_callback *callback)
{
#define NAME_ENTRY(index) timer_entry_##index,
    static timer_callback *const entries[] = {TIMER_ENTRIES(NAME_ENTRY)};
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        timer_callback *present = NULL;
        if (__atomic_compare_exchange_n(&timer_callbacks[i], &present, callback, false,
                                        __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE) ||
            present == callback)
            return entries[i];
    }
    return callback;
}

EXPORTED int timer_create(clockid_t clock, struct sigevent *restrict event, timer_t *restrict id)
{
    if (!agent.started || !event || event->sigev_notify != SIGEV_THREAD ||
        !event->sigev_notify_function)
        return libc_next_timer_create()(clock, event, id);
    struct sigevent redirected = *event;
    redirected.sigev_notify_function = entry_for(event->sigev_notify_function);
    /* Before glibc 2.34, the library's timer thread is created through the agent's hook. It waits
     * for the signal that samples use too, so that must stay blocked there. */
    thread_hooks_are_off = true;
    int result = libc_next_timer_create()(clock, &redirected, id);
    thread_hooks_are_off = false;
    return result;
}
