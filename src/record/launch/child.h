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

/* Returns false, with errno set, if the program could not be started. While it runs, `attachment`
 * or `handover` samples from outside; either may be NULL. */
bool child_run(const char *path, const struct launch *launch, struct attachment *attachment,
               struct handover *handover, struct child_end *end);

/* Samples without a child, until attach_run() ends by itself or a signal such as SIGINT arrives. */
void child_run_none(struct attachment *attachment);
