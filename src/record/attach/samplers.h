/* The three ways to sample. Each function makes the attachment use one, or returns an errno value
 * and leaves it as it was. */
#pragma once

#include "record/attach/attachment.h"

/* Perf events copy registers and stacks. `refused` is set to the process that was in the way. */
int copying_sampler_open(struct attachment *attachment, int *refused);

/* Gives that sampler one more process while it runs. */
int copying_sampler_add(struct attachment *attachment, int pid);

/* Perf events tell who is running, and where in the kernel. ptrace gets the user stack. */
int guided_sampler_open(struct attachment *attachment);

/* CPU clocks tell who has been running. ptrace gets the stack. This cannot fail. */
void polling_sampler_open(struct attachment *attachment);
