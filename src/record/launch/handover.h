/* Takes over the sampling of a process whose agent has shut down because of a seccomp filter.
 *
 * The agent asks by writing its PID into the header of the launcher's journal, and waits until the
 * launcher clears it. Only perf events are used: after a ptrace stop, the kernel restarts a sleep
 * with a system call that the filter may forbid. */
#pragma once

#include "record/attach/attach.h"

struct handover {
    struct attach_options options;
    const char *directory;
    struct journal_writer *launcher;
    struct attachment *attachment; /* once there is a process to sample */
};

void handover_offer(struct handover *handover);
void handover_close(struct handover *handover);

/* If an agent is asking, samples as attach_run() does; once that ends, no more requests are taken.
 * The listener must call handover_serve(). Returns whether an agent was asking. */
bool handover_run_if_asked(struct handover *handover, int child, const sigset_t *awaited,
                           attach_listener *listener, void *context);
void handover_serve(struct handover *handover);
