/* Helps to notice a runtime that the program loads, and to bring in its probe. Not signal-safe. */
#pragma once

#include "agent/module.h"
#include "base/builder.h"

/* Defined among the probes, and signal-safe: the module is about to enter the table. */
void runtimes_watch_module(struct module *module);

/* Defined among the probes: the program, in code at `caller`, is looking `name` up in a library of
 * its choice. Returns what it should get instead, or NULL. */
void *runtimes_watch_lookup(void *library, const char *name, const void *caller);

/* Appends the path of a library that is installed beside the agent. Returns whether it exists. */
bool runtimes_locate_probe(struct builder *path, const char *library);

/* Loads that library, and returns a symbol of it. Otherwise returns NULL, and sets `*problem` to
 * a sentence. Leaves no error for dlerror(). */
void *runtimes_load_probe(const char *library, const char *symbol, const char **problem);
