/* Gives each thread an alternate signal stack, so that samples take nothing from a small stack
 * and an overflow can be reported. The program does not see it, and may install its own.
 * Every function here is signal-safe. */
#pragma once

#include "agent/thread.h"

void signal_stack_install(struct agent_thread *thread);
void signal_stack_remove(struct agent_thread *thread);

/* For a handler that has moved to the agent's stack, and may fault there. The kernel would put the
 * fault's frame over the handler's. Returning from the handler undoes this. */
void signal_stack_set_aside(struct agent_thread *thread, const void *context);
