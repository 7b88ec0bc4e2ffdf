/* Interposes on the program's signal dispositions, which still read back as it set them.
 *
 * A signal that would kill the program by default gets the crash handler. Each of the program's
 * handlers gets a relay with the same flags and mask, which records any fault, moves the signal
 * frame to the right stack, and jumps to the handler. Every function here is signal-safe. */
#pragma once

#include <stdbool.h>

/* May be called again, to pick up handlers that were installed without the wrappers. */
void dispositions_start(void);
void dispositions_forked(void);

/* Whether a handler of the program's has ever run, and so may be running now. */
bool dispositions_have_run_handler(void);

/* Removes the crash handler, when a sandbox shuts the agent down. The relays stay, since from then
 * on they make no system calls. */
void dispositions_withdraw(void);
