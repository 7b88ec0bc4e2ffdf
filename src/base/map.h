/* A hash map from a pair of integers to a non-zero index. A zeroed map is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map {
    struct map_entry *entries;
    size_t capacity;
    size_t count;
};

void map_deinit(struct map *map);

/* Returns the key's value, or 0. */
uint32_t map_get(const struct map *map, uint64_t a, uint64_t b);

/* Returns the key's value. If the key is new, it is first added with the value `fresh`. */
uint32_t map_intern(struct map *map, uint64_t a, uint64_t b, size_t fresh);

/* Removes the key. Returns the value that it had, or 0. */
uint32_t map_remove(struct map *map, uint64_t a, uint64_t b);
