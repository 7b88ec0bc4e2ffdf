/* What a ptrace stop does to a system call. Numbers are those of the recorder's own ABI. */
#pragma once

#include <stdbool.h>

/* Whether a stop can make the call fail with EINTR before it has done anything, so that we should
 * restart it. The kernel restarts most other calls by itself. */
bool system_call_can_restart(long number);

/* Whether a thread that waits in the call cannot tell that it was stopped. */
bool system_call_hides_stops(long number);
