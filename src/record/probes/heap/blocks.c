/* Sampling treats a thread's allocations as one stream of bytes, cuts it into equal intervals, and
 * picks one byte of each at random. A block's weight is one interval for each picked byte in it.
 * That is unbiased for any pattern of sizes, and has less variance than independent picks. A block
 * of two intervals or more is always followed, and weighs its own size. */
#include "record/probes/heap/blocks.h"

#include "base/hash.h"
#include "base/macros.h"

#define LARGE_BLOCK (2 * HEAP_SAMPLE_INTERVAL)
#define BUCKET_SLOTS 8
#define RANDOM_STEP 0x2545f4914f6cdd1dULL

__thread struct thread_blocks blocks_of_thread;
uint8_t blocks_in_bucket[1 << BUCKET_BITS];
bool blocks_are_left_alone;

static const struct heap_recorder *recorder;
static const void *(*followed)[BUCKET_SLOTS]; /* by bucket; NULL if all blocks are followed */

EXPORTED heap_start_hook stackfall_heap_start;

void stackfall_heap_start(const struct heap_recorder *agent)
{
    blocks_of_thread = (struct thread_blocks){0}; /* or all children would take the same samples */
    if (recorder)
        return;
    followed = agent->is_sampled ? agent->map(sizeof *followed << BUCKET_BITS) : NULL;
    for (size_t i = 0; !followed && i < COUNT_OF(blocks_in_bucket); i++)
        blocks_in_bucket[i] = BUCKET_OVERFLOWED;
    recorder = agent;
}

static bool replace(const void *block, const void *old, const void *new)
{
    const void **slots = followed[blocks_bucket(block)];
    for (const void **slot = slots; slot < slots + BUCKET_SLOTS; slot++) {
        const void *expected = old;
        if (__atomic_load_n(slot, __ATOMIC_RELAXED) == old &&
            __atomic_compare_exchange_n(slot, &expected, new, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

static void follow(const void *block)
{
    uint8_t *count = &blocks_in_bucket[blocks_bucket(block)];
    if (followed && replace(block, NULL, block))
        __atomic_add_fetch(count, 1, __ATOMIC_RELAXED);
    else
        __atomic_fetch_or(count, BUCKET_OVERFLOWED, __ATOMIC_RELAXED);
}

/* Returns whether the block's release must be recorded. */
static inline bool stop_following(const void *block)
{
    uint8_t *count = &blocks_in_bucket[blocks_bucket(block)];
    if (!followed || !replace(block, block, NULL))
        return __atomic_load_n(count, __ATOMIC_RELAXED) & BUCKET_OVERFLOWED;
    __atomic_sub_fetch(count, 1, __ATOMIC_RELAXED);
    return true;
}

/* Returns the distance from the last sample to the next. */
static size_t next_gap(struct thread_blocks *self)
{
    self->random += RANDOM_STEP;
    size_t offset = hash_pair(hash_pair(self->random, 0), 0) % HEAP_SAMPLE_INTERVAL;
    size_t gap = self->beyond + offset;
    self->beyond = HEAP_SAMPLE_INTERVAL - offset;
    return gap;
}

/* Returns the block's weight in bytes, or 0 if it is not sampled. */
static size_t weigh(size_t size)
{
    struct thread_blocks *self = &blocks_of_thread;
    size_t distance = self->fast_bytes + self->reserve;
    if (!self->random) {
        static uint32_t threads;
        self->random =
            hash_pair(recorder->seed, __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED)) | 1;
        distance = next_gap(self);
    }
    size_t weight = size < LARGE_BLOCK ? 0 : size;
    if (!weight) {
        for (; distance < size; distance += next_gap(self))
            weight += HEAP_SAMPLE_INTERVAL;
        distance -= size;
    }
    self->fast_bytes = distance;
    self->reserve = 0;
    return weight;
}

static __attribute__((noinline)) bool sample(const void *block, size_t size, const void *caller)
{
    size_t weight = weigh(size);
    if (!weight || !recorder->allocate(block, size, weight == size ? 0 : weight, caller))
        return false;
    follow(block);
    return true;
}

static inline bool record(const void *block, size_t size, const void *caller)
{
    return recorder->is_sampled ? sample(block, size, caller)
                                : recorder->allocate(block, size, 0, caller);
}

void *blocks_allocated(void *block, size_t size, const char *function, const void *caller)
{
    blocks_of_thread.slow_calls++;
    if (LIKELY(recorder && block))
        record(block, size, caller);
    else if (recorder && size)
        recorder->fail(function, size, NULL);
    return block;
}

void blocks_releasing(const void *block)
{
    if (block && recorder && stop_following(block))
        recorder->release(block, RECORD_FREE);
}

void *blocks_reallocate(void *block, size_t size, void *(*reallocate)(void *, size_t),
                        const void *caller)
{
    if (!recorder || !stop_following(block))
        return blocks_allocated(reallocate(block, size), size, "realloc", caller);
    recorder->release(block, RECORD_MOVE);
    void *moved = reallocate(block, size);
    if (!moved) {
        follow(block);
        recorder->fail("realloc", size, block);
    } else if (!record(moved, size, caller)) {
        recorder->release(NULL, RECORD_FREE);
    }
    return moved;
}
