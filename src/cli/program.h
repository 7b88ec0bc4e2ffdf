/* Looks at a program before it is started. */
#pragma once

#include "base/error.h"

#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127

/* Searches PATH as a shell would. Returns the path, to be freed; or NULL with the error, and the
 * shell's status for it. */
char *program_find(const char *name, int *status, struct error *error);

/* Returns why the agent cannot be loaded into the program, to be freed; or NULL if it can. Most
 * such programs only ignore it; the flag is set for one that would not start. */
char *program_obstacle(const char *path, bool *fails_with_agent);

/* Returns the first argument that looks like an option meant for the profiler; or NULL. */
const char *program_misplaced_option(char *const *arguments);
