/* Decides which blocks are followed, and tells the agent of them. Lock-free.
 *
 * In the sampled mode nearly every call must cost next to nothing, so each hook starts with one of
 * the two inline tests here, and otherwise ends in a tail call of the allocator. */
#pragma once

#include "base/macros.h"
#include "record/probes/heap/heap.h"

#define BUCKET_BITS 16
/* A bucket with this bit passes on every release. The reader ignores those of other blocks. */
#define BUCKET_OVERFLOWED 0x80

struct thread_blocks {
    size_t free_run; /* bytes that need no second look */
    size_t reserve;  /* the rest of the way to the next sample */
    size_t beyond;   /* from that sample to the end of its interval */
    uint64_t random;
    unsigned looks; /* how often blocks_allocated() was called */
};

extern __thread struct thread_blocks blocks_of_thread;

/* For each bucket of addresses: whether it may hold a followed block. */
extern __attribute__((visibility("hidden"))) uint8_t blocks_in_bucket[1 << BUCKET_BITS];

extern __attribute__((visibility("hidden"))) bool blocks_are_left_alone;

/* Neighbouring blocks have neighbouring buckets, which spares the program's cache. */
static inline size_t blocks_bucket(const void *block)
{
    return ((uintptr_t)block >> 6) % (1 << BUCKET_BITS);
}

/* If this is true, there is nothing more to do about the allocation. */
static inline bool blocks_let_pass(size_t size)
{
    if (UNLIKELY(size >= blocks_of_thread.free_run))
        return blocks_are_left_alone;
    blocks_of_thread.free_run -= size;
    return true;
}

static inline bool blocks_may_be_followed(const void *block)
{
    return __atomic_load_n(&blocks_in_bucket[blocks_bucket(block)], __ATOMIC_RELAXED);
}

/* Makes the thread's next allocation reach blocks_allocated(). */
static inline void blocks_watch_next(void)
{
    blocks_of_thread.reserve += blocks_of_thread.free_run;
    blocks_of_thread.free_run = 0;
}

/* After the real call. `block` is NULL if that failed. Returns the block. */
void *blocks_allocated(void *block, size_t size, const char *function, const void *caller);

/* Before the real call. */
void blocks_releasing(const void *block);

/* The whole of a realloc of a block that exists, to a size above 0. */
void *blocks_reallocate(void *block, size_t size, void *(*reallocate)(void *, size_t),
                        const void *caller);
