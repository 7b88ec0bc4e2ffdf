#include "analysis/memory/blocks.h"

#include "base/alloc.h"
#include "base/hash.h"

#define FIRST_CAPACITY 1024
#define LARGE_CAPACITY 65536

void blocks_deinit(struct blocks *blocks)
{
    free(blocks->slots);
    *blocks = (struct blocks){0};
}

static size_t home_of(const struct blocks *blocks, uint64_t address)
{
    return hash_pair(address, 0) & (blocks->capacity - 1);
}

const struct block *blocks_first_slot(const struct blocks *blocks, uint64_t address)
{
    return &blocks->slots[home_of(blocks, address)];
}

/* Returns the address's slot, or the empty one where it belongs. */
static size_t locate(const struct blocks *blocks, uint64_t address)
{
    size_t at = home_of(blocks, address);
    while (blocks->slots[at].address && blocks->slots[at].address != address)
        at = (at + 1) & (blocks->capacity - 1);
    return at;
}

static void grow(struct blocks *blocks)
{
    struct blocks old = *blocks;
    blocks->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    blocks->slots = alloc_zeroed(blocks->capacity, sizeof *blocks->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].address)
            blocks->slots[locate(blocks, old.slots[i].address)] = old.slots[i];
    free(old.slots);
}

struct block blocks_put(struct blocks *blocks, const struct block *block)
{
    /* Keep a small table half empty: its lookups mostly pay for mispredicted branches. */
    if (blocks->count * 4 >= blocks->capacity * (blocks->capacity < LARGE_CAPACITY ? 2 : 3))
        grow(blocks);
    struct block *slot = &blocks->slots[locate(blocks, block->address)];
    struct block old = *slot;
    *slot = *block;
    blocks->count += !old.address;
    return old;
}

struct block blocks_take(struct blocks *blocks, uint64_t address)
{
    size_t hole = blocks->count ? locate(blocks, address) : 0;
    if (!blocks->count || !blocks->slots[hole].address)
        return (struct block){0};
    struct block taken = blocks->slots[hole];
    /* Backward-shift deletion: move later entries into the hole, so that no lookup stops there. */
    size_t mask = blocks->capacity - 1;
    for (size_t i = (hole + 1) & mask; blocks->slots[i].address; i = (i + 1) & mask) {
        if (((i - home_of(blocks, blocks->slots[i].address)) & mask) >= ((i - hole) & mask)) {
            blocks->slots[hole] = blocks->slots[i];
            hole = i;
        }
    }
    blocks->slots[hole] = (struct block){0};
    blocks->count--;
    return taken;
}
