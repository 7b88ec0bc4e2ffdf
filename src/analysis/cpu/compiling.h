/* The time that torch.compile and Triton take to compile, by the stack that set them off. It is
 * found from CPU samples, and is wall time: the compiler also waits for its worker processes. */
#pragma once

#include "model/event.h"

struct compiling_site {
    uint32_t stack;
    bool is_dynamo; /* TorchDynamo, which compiles a function again when a guard fails */
    uint64_t count; /* of compilations */
    uint64_t ns;
    uint64_t again_ns; /* the part of that after each image's first compilation there */
    uint64_t again;
};

/* A zeroed one is empty. */
struct compiling {
    VECTOR(struct compiling_site) sites; /* after compiling_finish(): the longest first */
    uint64_t ns;
    struct map site_index;
    struct map firsts; /* the set of (image, site) that have compiled */
    VECTOR(struct compiling_stack) stacks;
    VECTOR(struct compiling_thread) threads;
};

void compiling_observe_sample(struct compiling *compiling, const struct recording *recording,
                              const struct event *event);
void compiling_finish(struct compiling *compiling);
void compiling_deinit(struct compiling *compiling);
