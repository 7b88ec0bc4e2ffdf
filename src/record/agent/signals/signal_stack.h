/* Gives each thread an alternate signal stack, so that samples take nothing from the program's
 * stacks and an overflow can be reported.
 *
 * The kernel knows only the agent's stack. One that the program installs is merely remembered: it
 * may be small, or freed long ago, and only the program's own signals may land on it. Their frames
 * are moved to where the kernel would have put them. Every function here is signal-safe. */
#pragma once

#include "record/agent/signals/signals.h"
#include "record/agent/thread.h"

void signal_stack_install(struct agent_thread *thread);
void signal_stack_remove(void);

/* Whether the program has an alternate stack on this thread. */
bool signal_stack_of_program(void);

/* For `relay`, which the kernel has just entered with the stack pointer `entry_sp`. If its frame is
 * on the agent's stack, copies it to its proper place, and returns how far it moved; otherwise 0.
 */
intptr_t signal_stack_move_frame(const void *relay, uintptr_t entry_sp, void *context);

/* Whether the frame, where it now is, has set off SS_AUTODISARM. If so, its handler must be run
 * through the second function. */
bool signal_stack_disarms(const void *context);
void signal_stack_run_disarmed(signal_handler *handler, int number, siginfo_t *info, void *context);

/* To be told of each handler that the program installs. */
void signal_stack_consider(const void *handler);

/* For a handler that the kernel has put on a stack which a raw system call installed, and that has
 * moved to the agent's, where it may fault. The kernel would put the fault's frame over the
 * handler's. Returning from the handler undoes this. */
void signal_stack_set_aside(struct agent_thread *thread, const void *context);
