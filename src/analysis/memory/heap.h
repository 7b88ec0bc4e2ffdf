/* The heap's totals: in all, by stack, by test, and by the code that called the allocator. */
#pragma once

#include "analysis/memory/verdicts.h"

#define HEAP_OWNER_PYTHON "[python]"

/* The unfreed blocks that one file's code asked for. */
struct heap_owner {
    const char *module; /* a path, HEAP_OWNER_PYTHON, or NULL if it is not known */
    uint64_t count;
    uint64_t bytes;
};

/* A zeroed one is empty. Lists have the most bytes first. */
struct heap_profile {
    bool is_followed;
    uint64_t interval; /* the bytes that a sample stands for, or 0 if all is exact */
    struct turnover total;
    struct share unfreed;
    const struct peak *peak; /* of the process with the highest; or NULL */
    turnover_list sites;     /* whatever the test */
    turnover_list churn;     /* those of them with short-lived blocks, the most such blocks first */
    turnover_list tests;     /* whatever the stack and the process */
    VECTOR(struct heap_owner) owners;
};

struct profile;
struct recording;

/* Returns the `module` of the owner of that stack's blocks. */
const char *heap_owner_of(struct recording *recording, uint32_t stack);

/* After leaks_judge(). */
void heap_finish(struct heap_profile *heap, const struct profile *profile);
void heap_deinit(struct heap_profile *heap);
