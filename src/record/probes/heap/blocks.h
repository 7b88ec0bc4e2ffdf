/* Decides which heap blocks are followed (recorded until freed), and tells the agent. Lock-free.
 *
 * In sampled mode most calls must cost almost nothing. So each hook first tries blocks_let_pass()
 * or blocks_may_be_followed(), and if there is nothing to record, tail-calls the allocator. */
#pragma once

#include "base/macros.h"
#include "record/probes/heap/heap.h"

#define BUCKET_BITS 16
/* Every free in a bucket with this bit is recorded. The reader ignores frees of unknown blocks. */
#define BUCKET_OVERFLOWED 0x80

struct thread_blocks {
    size_t fast_bytes; /* bytes that may still be allocated on the fast path */
    size_t reserve;    /* further bytes to the next sample; see blocks_watch_next() */
    size_t beyond;     /* bytes from the next sample to the end of its interval */
    uint64_t random;
    unsigned slow_calls; /* the number of calls of blocks_allocated() */
};

extern __thread struct thread_blocks blocks_of_thread;

/* For each bucket of addresses: the count of its followed blocks, and the BUCKET_OVERFLOWED bit. */
extern __attribute__((visibility("hidden"))) uint8_t blocks_in_bucket[1 << BUCKET_BITS];

/* LeakSanitizer is in the process, so the hooks only forward their calls. */
extern __attribute__((visibility("hidden"))) bool blocks_are_left_alone;

/* Neighbouring blocks have neighbouring buckets, which spares the program's cache. */
static inline size_t blocks_bucket(const void *block)
{
    return ((uintptr_t)block >> 6) % (1 << BUCKET_BITS);
}

/* The fast path. Returns true if the allocation need not be passed to blocks_allocated(). */
static inline bool blocks_let_pass(size_t size)
{
    if (UNLIKELY(size >= blocks_of_thread.fast_bytes))
        return blocks_are_left_alone;
    blocks_of_thread.fast_bytes -= size;
    return true;
}

static inline bool blocks_may_be_followed(const void *block)
{
    return __atomic_load_n(&blocks_in_bucket[blocks_bucket(block)], __ATOMIC_RELAXED);
}

/* Makes the thread's next allocation reach blocks_allocated(). */
static inline void blocks_watch_next(void)
{
    blocks_of_thread.reserve += blocks_of_thread.fast_bytes;
    blocks_of_thread.fast_bytes = 0;
}

/* After the real call. `block` is NULL if that failed. Returns the block. */
void *blocks_allocated(void *block, size_t size, const char *function, const void *caller);

/* Before the real call. */
void blocks_releasing(const void *block);

/* Calls `reallocate` and records the result. `block` must not be NULL, nor `size` 0. */
void *blocks_reallocate(void *block, size_t size, void *(*reallocate)(void *, size_t),
                        const void *caller);
