/* The three samplers. Each _open function installs its sampler in the attachment; on failure it
 * returns an errno value and leaves the attachment unchanged. */
#pragma once

#include "record/attach/attachment.h"

/* Perf events copy registers and stacks. On failure, `refused` is the PID that was denied. */
int perf_sampler_open(struct attachment *attachment, int *refused);

/* Adds a process to that sampler while it runs. */
int perf_sampler_add(struct attachment *attachment, int pid);

/* Perf events tell who is running, and where in the kernel. ptrace gets the user stack. */
int guided_sampler_open(struct attachment *attachment);

/* CPU clocks tell who has been running. ptrace gets the stack. This cannot fail. */
void polling_sampler_open(struct attachment *attachment);
