/* Writes samples, with the definitions that they need. */
#pragma once

#include "record/attach/targets.h"

/* `user` has no frames for a thread of the kernel's, and for time whose user stack is unknown. */
void samples_write(struct attachment *attachment, struct target *target, int tid,
                   const struct sample *sample, const struct user_stack *user);

/* For a sample whose user stack cannot be had. It keeps what the perf event knew. */
void samples_write_without_stack(struct attachment *attachment, struct target *target, int tid,
                                 const struct sample *sample, enum truncation reason);
