/* Gives each thread an alternate signal stack, so that samples use none of the program's stack
 * space and an overflow can be reported.
 *
 * The kernel knows only the agent's stack. One that the program installs is only remembered: it may
 * be small or long freed, so samples must not use it. The frames of the program's own signals are
 * moved to where the kernel would have put them. Every function here is signal-safe. */
#pragma once

#include "record/agent/signals/signals.h"
#include "record/agent/thread.h"

void signal_stack_install(struct agent_thread *thread);
void signal_stack_remove(void);

/* Whether the program has an alternate stack on this thread. */
bool signal_stack_of_program(void);

/* Call from `relay`, which the kernel entered with the stack pointer `entry_sp`. If the signal
 * frame is on the agent's stack, copies it to where it belongs. Returns how far it moved, or 0. */
intptr_t signal_stack_move_frame(const void *relay, uintptr_t entry_sp, void *context);

/* Whether the moved frame is on a stack with SS_AUTODISARM. If so, its handler must be run through
 * signal_stack_run_disarmed(). */
bool signal_stack_disarms(const void *context);
void signal_stack_run_disarmed(signal_handler *handler, int number, siginfo_t *info, void *context);

/* Call for each SA_ONSTACK handler that the program installs, to detect the Go runtime. */
void signal_stack_consider(const void *handler);

/* Call from a handler that has switched to the agent's stack, where it may fault. If it began on an
 * alternate stack set by a raw system call, the fault's frame would overwrite its own, so this
 * disables that stack. The kernel restores it when the handler returns. */
void signal_stack_set_aside(struct agent_thread *thread, const void *context);
