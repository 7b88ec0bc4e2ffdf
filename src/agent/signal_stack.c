#include "agent/signal_stack.h"

#include "agent/agent.h"
#include "agent/dispositions.h"
#include "agent/libc.h"
#include "base/sys.h"

#include <errno.h>
#include <sys/auxv.h>

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif
#define USUAL_SIGNAL_FRAME 3584 /* where the kernel does not say */
#define ROOM_TO_SWITCH 512      /* what a handler uses before it moves to the agent's stack */
#define ROOM_FOR_HANDLER 8192

/* A stack of the program's that is too small for any signal. It is reported as installed, but
 * the agent's stays in place. */
static __thread stack_t pretended;

static stack_t present_stack(void)
{
    stack_t present = {.ss_flags = SS_DISABLE};
    syscall(SYS_sigaltstack, NULL, &present);
    return present;
}

static void use_own_stack(struct agent_thread *thread)
{
    stack_t own = {.ss_sp = thread_own_stack(thread), .ss_size = THREAD_STACK_SIZE};
    syscall(SYS_sigaltstack, &own, NULL);
}

void signal_stack_install(struct agent_thread *thread)
{
    stack_t present = present_stack();
    size_t frame = getauxval(AT_MINSIGSTKSZ);
    frame = frame ? frame : USUAL_SIGNAL_FRAME;
    if (present.ss_flags & SS_DISABLE) {
        use_own_stack(thread);
    } else if (present.ss_size < LESSER(frame, USUAL_SIGNAL_FRAME) + ROOM_TO_SWITCH) {
        pretended = present;
        use_own_stack(thread);
    } else if (present.ss_size < 2 * frame + ROOM_FOR_HANDLER) {
        dispositions_keep_samples_off_handlers();
    }
}

void signal_stack_remove(struct agent_thread *thread)
{
    if (present_stack().ss_sp == thread_own_stack(thread))
        syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

void signal_stack_set_aside(struct agent_thread *thread, const void *context)
{
    if ((uintptr_t)context - (uintptr_t)thread_own_stack(thread) >= THREAD_STACK_SIZE)
        syscall(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

EXPORTED int sigaltstack(const stack_t *restrict wanted, stack_t *restrict old)
{
    struct agent_thread *thread = thread_current;
    int result = NEXT(sigaltstack)(wanted, old);
    if (result != 0 || !thread)
        return result;
    int saved_errno = errno;
    if (old && old->ss_sp == thread_own_stack(thread))
        *old = pretended.ss_size ? pretended : (stack_t){.ss_flags = SS_DISABLE};
    if (wanted && agent_owns_process()) {
        pretended = (stack_t){0};
        signal_stack_install(thread);
    }
    errno = saved_errno;
    return result;
}
