/* MIPS numbers signals and errors its own way. These give this machine's number, or 0 for a signal
 * that it has no name for. */
#pragma once

#include "journal/format.h"

int host_signal(const struct journal_header *origin, int number);
int host_errno(const struct journal_header *origin, uint64_t number);
