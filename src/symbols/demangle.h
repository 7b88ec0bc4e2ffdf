#pragma once

#include <stdbool.h>

/* Returns the name that a programmer would write for a C, C++ or Rust symbol, to be freed.
 * Symbol versions go, and so do the suffixes of a compiler's copies, such as ".cold". */
char *demangle(const char *symbol, bool with_parameters);

/* The name as nvprof prints it, to be freed; or NULL for a name that nvprof may misread. */
char *demangle_as_nvprof(const char *symbol);
