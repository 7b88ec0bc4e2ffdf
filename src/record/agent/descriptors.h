/* Lets the agent open files without touching the program's descriptors.
 *
 * open() takes the lowest free number. If the agent held that number for a moment, another thread's
 * open() would get a different one than it counts on, and its dup2() could fail or be undone. So
 * where there are other threads, the work is done by a short-lived helper thread that has a
 * descriptor table of its own. */
#pragma once

#include <sched.h>

#define HELPER_FLAGS \
    (CLONE_VM | CLONE_THREAD | CLONE_SIGHAND | CLONE_FS | CLONE_SYSVSEM | CLONE_UNTRACED)

/* Runs `step`, which must close what it opens, and returns when that has. No signal handler of the
 * program's runs meanwhile. `step` has the caller's thread-local variables, errno among them, but
 * perhaps another thread ID. It can use the journal's held descriptor, and no other that was open
 * before. Signal-safe. */
void descriptors_use(void (*step)(void *), void *argument);
