/* A store into the journal raises SIGBUS if a copy-on-write file system has filled up, or if the
 * file was truncated. That must end the recording, and not the program. Signal-safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Returns true if the fault was in a journal and is dealt with. The store can then be retried. */
bool journal_fault_absorb(const siginfo_t *info);
