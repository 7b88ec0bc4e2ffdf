/* Walks the calling thread's stack into its stream. Use between thread_enter() and
 * thread_leave(). Every function here is signal-safe unless it says otherwise. */
#pragma once

#include "record/agent/thread.h"

/* These return the stack's node, or 0 after a loss. `context` is a signal handler's third
 * argument. The agent's own frames stay in: readers know them by their module. */
uint32_t stack_define(struct agent_thread *thread, const void *context);
uint32_t stack_define_here(struct agent_thread *thread);

/* The same as the last, with a provider's frames in place of its generated code and all
 * that is beyond. Not signal-safe. */
uint32_t stack_define_joined(struct agent_thread *thread);

/* The same again, but faster for stacks that keep coming back, as in a loop. */
uint32_t stack_define_recurring(struct agent_thread *thread);

/* stack_define_here(), as fast as the last, and with no frame of its own. `registers` are the
 * calling function's, and `caller` is any return address that is in the stack. */
uint32_t stack_define_from(struct agent_thread *thread, const struct unwind_registers *registers,
                           const void *caller);

void stack_record_sample(struct agent_thread *thread, const void *context, uint64_t time_ns,
                         uint64_t weight_ns, uint32_t flags);
void stack_record_sample_here(struct agent_thread *thread, uint64_t weight_ns);
