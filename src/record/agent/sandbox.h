/* Keeps the agent from breaking the rules that a program sets itself.
 *
 * Before a seccomp filter takes hold that forbids any of the agent's system calls, the agent goes
 * quiet: it ends its recording, makes no system call from then on, and asks the launcher to sample
 * the process from outside. Every function here is signal-safe, and preserves errno. */
#pragma once

#include <stdbool.h>

/* To be told of each call of prctl and of seccomp, before it is made. */
void sandbox_before_prctl(long option, long second, long third);
void sandbox_before_seccomp(long operation, long flags, long filter);

/* A filter outlives exec. Returns the variable, as NAME=VALUE, that the next image must have in
 * place of its present one; or NULL. */
char *sandbox_variable(void);
