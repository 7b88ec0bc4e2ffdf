/* Errors as values: what went wrong and why, and optionally the next step. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

struct error {
    char text[4608];
    const char *advice; /* a string constant, or NULL */
    int code;           /* the errno behind it, or 0 */
};

/* Both return false, so that a failing function can end with them. error_from_errno() appends
 * ": " and the description of errno. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
bool error_from_errno(struct error *error, const char *format, ...) PRINTF_LIKE(2);
