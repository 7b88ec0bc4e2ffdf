/* Gives each thread an alternate signal stack, so that samples take nothing from a small stack
 * and an overflow can be reported. The program does not see it, and may install its own.
 * Every function here is signal-safe. */
#pragma once

#include "agent/thread.h"

void signal_stack_install(struct agent_thread *thread);
void signal_stack_remove(struct agent_thread *thread);
