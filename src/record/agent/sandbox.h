/* Keeps the agent from violating a seccomp filter that the program installs.
 *
 * Before a filter that forbids any of the agent's system calls takes effect, the agent shuts down
 * ("goes quiet"): it ends its recording, asks the launcher to sample the process from outside, and
 * makes no more system calls. Every function here is signal-safe, and preserves errno. */
#pragma once

#include <stdbool.h>

/* Call these before each prctl or seccomp system call, with its arguments. */
void sandbox_before_prctl(long option, long second, long third);
void sandbox_before_seccomp(long operation, long flags, long filter);

/* A filter survives exec, so the next image may have to run without perf events or the agent.
 * Returns the NAME=VALUE to replace in its environment, or NULL. */
char *sandbox_variable(void);
