/* Samples from outside the processes whose agent has gone quiet before a seccomp filter.
 *
 * An agent asks by putting its process ID in the launcher's header, and waits until that is taken
 * away. Only perf events are used: after a ptrace stop, the kernel restarts a sleep by a system
 * call that the filter may forbid. */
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

/* If an agent is asking, samples as attach_run() does, and takes no more requests afterwards. The
 * listener must call handover_serve(). Returns whether one was. */
bool handover_run_if_asked(struct handover *handover, int child, const sigset_t *awaited,
                           attach_listener *listener, void *context);
void handover_serve(struct handover *handover);
