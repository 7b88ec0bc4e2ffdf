/* Finds and loads the probe for a runtime that the program has loaded. Not signal-safe. */
#pragma once

#include "base/builder.h"

/* Appends the path of a library that is installed beside the agent. Returns whether it exists. */
bool runtimes_locate_probe(struct builder *path, const char *library);

/* Finds the function that the agent's `hook` of that name stands in front of, in a library that may
 * have been loaded with RTLD_LOCAL. `usual` lists the library's usual names, and ends in NULL.
 * Returns NULL if there is none. Works whether or not the agent has started. */
void *runtimes_find_original(const char *name, const void *hook, const void *return_address,
                             const char *const *usual);

/* Loads a library that is installed beside the agent, and returns `symbol` from it. On failure,
 * returns NULL and sets `*problem` to a message. Leaves no error for dlerror(). */
void *runtimes_load_probe(const char *library, const char *symbol, const char **problem);
