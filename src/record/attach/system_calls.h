/* What a ptrace stop does to a system call. Numbers are those of the recorder's own ABI. */
#pragma once

#include <stdbool.h>

/* Whether the call fails with EINTR after a stop, having done nothing, so that it can be made
 * again. The kernel does that by itself for most others. */
bool system_call_can_restart(long number);

/* Whether a thread that waits in the call cannot tell that it was stopped. */
bool system_call_hides_stops(long number);
