/* The environment, without getenv and setenv: shells define their own, and at start-up the C
 * library's are not ready. */
#pragma once

#include "base/builder.h"

#include <stdbool.h>

const char *environment_get(char *const *environment, const char *name);

/* Puts `assignment`, NAME=VALUE, in place of the variable of that name, if there is one. */
void environment_replace(char **environment, char *assignment);

/* The same in `environ`, where it is added if need be. `initial` is the environment that the kernel
 * set up, here and below. */
void environment_set(char *assignment, char *const *initial);

/* False if the variable switches its feature off. */
bool environment_allows(char *const *environment, const char *name);

/* Sets the variable `name` to the path of a probe's library, so that a runtime will load the probe.
 * Does nothing under the launcher, which has set it already. `assignment` must last. */
void environment_offer_probe(struct builder assignment, const char *name, const char *library,
                             char *const *initial);
