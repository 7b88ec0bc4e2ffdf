/* Lets the agent open files without touching the program's descriptors.
 *
 * open() takes the lowest free number. If the agent held that number even briefly, another thread's
 * open() would get a number that it does not expect, and its dup2() could fail or be undone. So in
 * a multi-threaded process, the work is done by a short-lived helper thread that has its own
 * descriptor table. */
#pragma once

#include <sched.h>

#define HELPER_FLAGS \
    (CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_FS | CLONE_SYSVSEM | CLONE_UNTRACED)

/* Runs `step` and waits for it; the program's signal handlers are blocked meanwhile. `step` must
 * close what it opens. It shares the caller's thread-local variables, including errno, but may have
 * another thread ID. Of the descriptors already open, it may use only the journal's `held`.
 * Signal-safe. */
void descriptors_use(void (*step)(void *), void *argument);
