/* Names and descriptions of signals. */
#pragma once

#include <stdbool.h>

/* "SIGSEGV", or NULL for a signal that has no name. */
const char *signal_name(int number);

/* What a fault with that si_code means, or NULL. */
const char *signal_cause(int number, int code);

bool signal_is_crash(int number);
