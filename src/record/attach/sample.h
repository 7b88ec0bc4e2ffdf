/* A sample, apart from its user stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_KERNEL_DEPTH 128

struct sample {
    uint64_t time_ns;
    uint64_t weight_ns;
    uint64_t address; /* of the instruction, if a perf event gave it */
    bool in_kernel;
    uint32_t kernel_depth;
    uint32_t kernel[MAX_KERNEL_DEPTH]; /* from kernel_names_find(), leaf first */
};
