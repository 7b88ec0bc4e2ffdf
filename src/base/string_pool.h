/* Interned byte strings: equal strings have equal IDs, and ID 0 is the empty string.
 * A zeroed pool is empty. */
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct pooled_string {
    char *text;
    size_t size;
};

struct string_pool {
    VECTOR(struct pooled_string) strings;
    struct map index;
};

void string_pool_deinit(struct string_pool *pool);
uint32_t string_pool_add_bytes(struct string_pool *pool, const void *bytes, size_t size);

/* NULL counts as empty. */
uint32_t string_pool_add(struct string_pool *pool, const char *text);

/* The text is NUL-terminated, and stays in place as long as the pool lives. */
const char *string_pool_text(const struct string_pool *pool, uint32_t id);
size_t string_pool_size(const struct string_pool *pool, uint32_t id);
