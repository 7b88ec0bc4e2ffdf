/* Notices a coroutine whose stack is an array within its thread's stack. Live data lies below such
 * a stack, so the agent must not assume that there is room to unwind there. */
#include "record/agent/libc.h"
#include "record/agent/thread.h"

#ifdef __GLIBC__
static void note_switch(const ucontext_t *to)
{
    struct stack_extent *stack = thread_current ? &thread_current->stack : NULL;
    if (stack && to && (uintptr_t)to->uc_stack.ss_sp - stack->limit < stack->top - stack->limit)
        stack->holds_others = true;
}

EXPORTED int setcontext(const ucontext_t *to)
{
    note_switch(to);
    return NEXT(setcontext)(to);
}

EXPORTED int swapcontext(ucontext_t *restrict from, const ucontext_t *restrict to)
{
    note_switch(to);
    return NEXT(swapcontext)(from, to);
}
#endif
