/* Records faults and fatal signals. All functions are for signal handlers. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Returns true if the agent caused the signal and has now dealt with it. May longjmp instead. */
bool crash_is_agents_own(const siginfo_t *info, const void *context, bool is_handled);

/* Records the signal, and arranges for it to kill the process as soon as the handler returns, with
 * its original registers and siginfo. */
void crash_on_fatal_signal(int number, siginfo_t *info, void *context);

/* For a signal that is going to the program's own handler: records it if it is a fault. Returns
 * false if, without the agent's alternate stack, the kernel could not have run that handler. */
bool crash_on_handled_signal(int number, siginfo_t *info, void *context);
