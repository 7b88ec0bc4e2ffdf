/* Reads and sets environment variables without getenv and setenv: shells define their own versions,
 * and the C library's do not work yet when the agent starts. */
#pragma once

#include "base/builder.h"

#include <stdbool.h>

const char *environment_get(char *const *environment, const char *name);

/* Puts `assignment`, NAME=VALUE, in place of the variable of that name, if there is one. */
void environment_replace(char **environment, char *assignment);

/* Replaces or adds the variable in `environ`. Here and below, `initial` is the environment array
 * that the kernel set up. */
void environment_set(char *assignment, char *const *initial);

/* False if the variable switches its feature off. */
bool environment_allows(char *const *environment, const char *name);

/* Sets the variable `name` to the path of a probe's library, so that a runtime will load it. Does
 * nothing under the launcher, which has set it already. `assignment`'s buffer must stay valid. */
void environment_offer_probe(struct builder assignment, const char *name, const char *library,
                             char *const *initial);
