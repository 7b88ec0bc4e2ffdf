/* From a thread that should be sampled to its stack, for both samplers that use ptrace. */
#pragma once

#include "record/attach/targets.h"

/* Returns NULL if the thread cannot be stopped. The first refusal is noted. */
struct stop *ptrace_request(struct attachment *attachment, struct target *target, int tid);

/* Reads the stack of each thread that has stopped, lets it go, and tells the sampler. */
void ptrace_serve(struct attachment *attachment);
