#pragma once

/* Remembers what a child of vfork or posix_spawn runs, since it has no journal in which to say so.
 * Safe in such a child. */
void children_remember(int pid, const char *program);

/* Marks the journal if the program is about to start where the agent cannot follow. `program` may
 * be NULL. Also for a child of vfork. */
void children_check_start(const char *program, char *const *environment);
