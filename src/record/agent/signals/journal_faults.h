/* A store into the journal raises SIGBUS if a copy-on-write file system has filled up, or if the
 * file has been cut. That must end the recording, and not the program. Signal-safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Returns true if the fault was of that kind. The store can then be tried again. */
bool journal_fault_absorb(const siginfo_t *info);
