/* The environment, without getenv and setenv: shells define their own, and at start-up the C
 * library's are not ready. */
#pragma once

const char *environment_get(char *const *environment, const char *name);

/* Puts `assignment`, NAME=VALUE, in place of the variable of that name, if there is one. */
void environment_replace(char **environment, char *assignment);
