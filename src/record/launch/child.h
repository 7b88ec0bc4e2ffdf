/* Starts a program and waits for it, passing on the signals that only this process gets. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct attachment;
struct handover;
struct launch;

struct child_end {
    int pid;
    int status;      /* as waitpid gives it */
    uint64_t cpu_ns; /* with the descendants that it waited for */
};

/* Returns false, with errno set, if the program could not be started. The attachment or the
 * handover samples meanwhile; either may be NULL. */
bool child_run(const char *path, const struct launch *launch, struct attachment *attachment,
               struct handover *handover, struct child_end *end);

/* Samples with no program to wait for, until a signal such as Ctrl-C's if need be. */
void child_run_none(struct attachment *attachment);
