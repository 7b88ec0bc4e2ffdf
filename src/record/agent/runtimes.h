/* Helps to notice a runtime that the program loads, and to bring in its probe. Not signal-safe. */
#pragma once

#include "base/builder.h"

/* Appends the path of a library that is installed beside the agent. Returns whether it exists. */
bool runtimes_locate_probe(struct builder *path, const char *library);

/* Loads that library, and returns a symbol of it. Otherwise returns NULL, and sets `*problem` to
 * a sentence. Leaves no error for dlerror(). */
void *runtimes_load_probe(const char *library, const char *symbol, const char **problem);
