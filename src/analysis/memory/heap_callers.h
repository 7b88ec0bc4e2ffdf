/* Decides from the allocating stack who owns a heap block, and so whether it can be a leak. */
#pragma once

#include "store/recording.h"

enum heap_keeper {
    KEPT_BY_PROGRAM,
    KEPT_BY_LOADING,   /* Python's start-up and imports, which happen once */
    KEPT_BY_RUNTIME,   /* the C or C++ library, for its own use */
    KEPT_BY_STACKFALL, /* Stackfall or CUPTI: it exists only because of profiling */
};

struct heap_caller {
    enum heap_keeper keeper;
    /* Bounds on what the keeper needs. A stack that leaves more unfreed is reported as a leak. */
    uint32_t most_blocks;
    uint32_t most_bytes; /* 0 turns off both bounds */
    uint32_t place;      /* the innermost frame outside the C and C++ runtimes, or 0 */
};

/* `bytes` is the size of the first block from this stack, or 0. */
struct heap_caller heap_caller(struct recording *recording, uint32_t stack, uint64_t bytes);

/* Whether a GPU or Java probe allocated for itself. Needs the raw stack, not sites_stack()'s. */
bool heap_is_probes_own(const struct recording *recording, uint32_t stack);
