/* Whose a block of the heap is, by the stack that allocated it. */
#pragma once

#include "store/recording.h"

enum heap_keeper {
    KEPT_BY_PROGRAM,
    KEPT_BY_LOADING,   /* Python's start-up and imports, which happen once */
    KEPT_BY_RUNTIME,   /* the C or C++ library, for its own use */
    KEPT_BY_STACKFALL, /* it would not exist otherwise */
};

struct heap_caller {
    enum heap_keeper keeper;
    /* What is kept so is bounded. A stack that is left with more is the program's after all. */
    uint32_t most_blocks;
    uint32_t most_bytes; /* 0 for no bound at all */
    uint32_t place;      /* the first outside the runtimes, or 0 */
};

/* `bytes` is the size of its first block, or 0. */
struct heap_caller heap_caller(struct recording *recording, uint32_t stack, uint64_t bytes);

/* Whether a GPU's or the JVM's probe allocated for itself. Takes the stack as it was recorded. */
bool heap_is_probes_own(const struct recording *recording, uint32_t stack);
