/* Records faults and fatal signals. Both functions are for signal handlers. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Records the signal, and arranges for it to kill the process as soon as the handler returns,
 * with the registers and the details that it came with. */
void crash_on_fatal_signal(int number, siginfo_t *info, void *context);

/* Records a fault that is going to the program's own handler. Returns false if, without the
 * agent's alternate stack, the kernel could not have run that handler. */
bool crash_on_handled_signal(int number, siginfo_t *info, void *context);
