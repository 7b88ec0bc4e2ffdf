/* The environment, without getenv and setenv: shells define their own, and at start-up the C
 * library's are not ready. */
#pragma once

#include <stdbool.h>

const char *environment_get(char *const *environment, const char *name);

/* Puts `assignment`, NAME=VALUE, in place of the variable of that name, if there is one. */
void environment_replace(char **environment, char *assignment);

/* False if the variable switches its feature off. */
bool environment_allows(char *const *environment, const char *name);

/* The launcher names the GPU probes to their runtimes. Without a launcher, this does, in
 * `environ`. `initial` is the environment that the kernel set up. */
void environment_offer_probes(char *const *initial);
