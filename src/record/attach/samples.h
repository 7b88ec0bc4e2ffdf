/* Writes samples to the journal, with the modules, names and stack nodes that they refer to. */
#pragma once

#include "record/attach/targets.h"

/* `user` has no frames for a kernel thread, or if the user stack is unknown. */
void samples_write(struct attachment *attachment, struct target *target, int tid,
                   const struct sample *sample, const struct user_stack *user);

/* For a sample with no user stack. Keeps the address or kernel chain that the perf event gave. */
void samples_write_without_stack(struct attachment *attachment, struct target *target, int tid,
                                 const struct sample *sample, enum truncation reason);
