/* Stands between the program and its signal dispositions, which read back as it set them.
 *
 * A signal that would kill the program by default gets the crash handler. A handler of the
 * program's gets a relay with the same flags and mask, which notes a fault, puts the signal's frame
 * where it belongs, and then jumps to it. Every function here is signal-safe. */
#pragma once

#include <stdbool.h>

/* May be called again, to take in what has been installed past the wrappers. */
void dispositions_start(void);
void dispositions_forked(void);

/* Whether a handler of the program's has ever run, and so may be running now. */
bool dispositions_have_run_handler(void);

/* Takes the crash handler away. The relays stay, since they make no system call of their own once
 * the agent has gone quiet. */
void dispositions_withdraw(void);
