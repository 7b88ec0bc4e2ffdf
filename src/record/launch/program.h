/* Looks at a program before it is started. */
#pragma once

#include "base/error.h"
#include "base/exec_status.h"

#define STATUS_OWN_FAILURE 125

/* Searches PATH as a shell would. Returns the path, to be freed; or NULL with the error, and the
 * shell's status for it. */
char *program_find(const char *name, int *status, struct error *error);

/* Why the agent cannot be loaded into a program. */
struct program_obstacle {
    char *problem; /* to be freed; NULL if there is none */
    const char *advice;
    bool fails_with_agent; /* preloading breaks it; most such programs just ignore the preload */
    bool allows_outside;   /* sampling from outside would work */
};

struct program_obstacle program_obstacle(const char *path);

/* Returns the first argument that looks like an option meant for the profiler; or NULL. */
const char *program_misplaced_option(char *const *arguments);
