/* The heap's live blocks, by address. They have no references and no ties, and there are millions,
 * so they do without a struct holding. A zeroed table is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct block {
    uint64_t address; /* 0 in an empty slot */
    uint64_t bytes;   /* with `count`, what it stands for */
    uint64_t birth;   /* the number of blocks that had been allocated, with it */
    uint64_t time_ns;
    uint32_t count;
    uint32_t origin;
};

struct blocks {
    struct block *slots;
    size_t capacity;
    size_t count;
};

void blocks_deinit(struct blocks *blocks);

/* Where a search for the address begins, in a table that is not empty. */
const struct block *blocks_first_slot(const struct blocks *blocks, uint64_t address);

/* Both return the block that had the address, or a zeroed one. */
struct block blocks_put(struct blocks *blocks, const struct block *block);
struct block blocks_take(struct blocks *blocks, uint64_t address);
