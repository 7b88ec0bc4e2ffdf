/* CPU time by program, for a build or a server that has many processes. */
#pragma once

#include "analysis/processes.h"

struct program {
    const char *name;
    uint64_t processes;
    uint64_t cpu_ns;
    const struct process *first;
};

typedef VECTOR(struct program) program_list;

/* Fills the empty list, the busiest first. An image that exec'd without a sample is left out. */
void programs_sum(const struct processes *processes, program_list *programs);
