/* Stops a thread and reads its user stack, for both samplers that use ptrace. */
#pragma once

#include "record/attach/targets.h"

/* Returns NULL if the thread cannot be stopped. The first refusal is noted. */
struct stop *ptrace_request(struct attachment *attachment, struct target *target, int tid);

/* Reads the stack of each thread that has stopped, detaches, and calls the sampler's `stopped`. */
void ptrace_serve(struct attachment *attachment);
