/* The environment, without getenv and setenv: shells define their own, and at start-up the C
 * library's are not ready. */
#pragma once

const char *environment_get(char *const *environment, const char *name);

/* Puts `assignment`, NAME=VALUE, in place of the variable of that name, if there is one. */
void environment_replace(char **environment, char *assignment);

/* The launcher names the CUDA probe to the driver. Without a launcher, this does, in `environ`.
 * `initial` is the environment that the kernel set up. */
void environment_offer_cuda_probe(char *const *initial);
