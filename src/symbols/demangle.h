#pragma once

#include <stdbool.h>

/* Returns the source name of a C, C++ or Rust symbol, to be freed. Symbol versions are removed, as
 * are the suffixes of compiler-made clones, such as ".cold". */
char *demangle(const char *symbol, bool with_parameters);
