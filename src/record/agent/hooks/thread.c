/* Gets the agent onto each new thread. The start routines end in tail calls, so that they leave
 * no frame in the program's stacks. */
#include "record/agent/hooks/thread.h"

#include "base/sys.h"
#include "record/agent/agent.h"
#include "record/agent/libc.h"
#include "record/agent/order.h"
#include "record/agent/signals/private_signal.h"
#include "record/agent/thread.h"

#include <errno.h>

/* An allowance for the C library's frames above a start routine. The library's thread descriptor
 * lies above those frames, so this much is always mapped. */
#define FRAMES_ABOVE 384
/* Limits recorded threads: each state takes some of the usual 65,530 mappings of a process. */
#define MOST_FOLLOWED 8192

__thread bool thread_hooks_are_off;

static size_t stack_size_for(const pthread_attr_t *attributes)
{
    pthread_attr_t defaults;
    size_t size = 0;
    if (!attributes && pthread_attr_init(&defaults) == 0)
        attributes = &defaults;
    if (attributes)
        pthread_attr_getstacksize(attributes, &size);
    return size;
}

/* Returns the new thread's state, or NULL if it is to run without the agent. */
static struct agent_thread *prepare(void *routine, void *argument, const pthread_attr_t *attributes)
{
    int saved_errno = errno;
    struct agent_thread *thread =
        !thread_hooks_are_off && agent_owns_process() && agent_is_recording() ? thread_claim()
                                                                              : NULL;
    if (thread && thread->slot >= MOST_FOLLOWED) {
        thread_release(thread);
        thread = NULL;
    }
    if (thread) {
        thread->routine = routine;
        thread->argument = argument;
        thread->stack_size = stack_size_for(attributes);
        thread->test = order_test;
    }
    errno = saved_errno;
    return thread;
}

static __attribute__((noinline)) void begin(struct agent_thread *thread)
{
    thread_set_stack(thread, (uintptr_t)__builtin_frame_address(0) + FRAMES_ABOVE,
                     thread->stack_size);
    order_test = thread->test;
    thread_begin(thread);
}

static void *start_posix_thread(void *state)
{
    struct agent_thread *thread = state;
    begin(thread);
    return ((void *(*)(void *))thread->routine)(thread->argument);
}

static int start_c11_thread(void *state)
{
    struct agent_thread *thread = state;
    begin(thread);
    return ((int (*)(void *))thread->routine)(thread->argument);
}

EXPORTED int pthread_create(pthread_t *restrict id, const pthread_attr_t *restrict attributes,
                            void *(*routine)(void *), void *restrict argument)
{
    struct agent_thread *thread = prepare(routine, argument, attributes);
    if (!thread)
        return NEXT(pthread_create)(id, attributes, routine, argument);
    int error = NEXT(pthread_create)(id, attributes, start_posix_thread, thread);
    if (error)
        thread_release(thread);
    return error;
}

EXPORTED int thrd_create(pthread_t *id, int (*routine)(void *), void *argument)
{
    struct agent_thread *thread = prepare(routine, argument, NULL);
    if (!thread)
        return NEXT(thrd_create)(id, routine, argument);
    int error = NEXT(thrd_create)(id, start_c11_thread, thread);
    if (error)
        thread_release(thread);
    return error;
}

/* Defers cancellation, so that a thread that cancels itself still gets to reclaim the signal. */
EXPORTED int pthread_cancel(pthread_t id)
{
    int type;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    int error = NEXT(pthread_cancel)(id);
    private_signal_reclaim();
    pthread_setcanceltype(type, &type);
    return error;
}

void thread_hooks_adopt(void)
{
    struct agent_thread *thread = thread_current ? NULL : prepare(NULL, NULL, NULL);
    if (thread)
        begin(thread);
}
