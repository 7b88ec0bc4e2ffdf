/* MIPS has its own signal and errno numbers. These convert a recorded number to this machine's. A
 * signal with no equivalent gives 0. */
#pragma once

#include "journal/format.h"

int host_signal(const struct journal_header *origin, int number);
int host_errno(const struct journal_header *origin, uint64_t number);
