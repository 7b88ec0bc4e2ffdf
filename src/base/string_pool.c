#include "base/string_pool.h"

#include "base/hash.h"

void string_pool_deinit(struct string_pool *pool)
{
    VECTOR_EACH(string, &pool->strings)
        free(string->text);
    VECTOR_FREE(&pool->strings);
    map_deinit(&pool->index);
}

uint32_t string_pool_add_bytes(struct string_pool *pool, const void *bytes, size_t size)
{
    if (!size)
        return 0;
    uint64_t hash = hash_bytes(bytes, size);
    for (uint64_t collisions = 0;; collisions++) {
        uint32_t id = map_intern(&pool->index, hash, collisions, pool->strings.count + 1);
        if (id > pool->strings.count) {
            char *copy = memcpy(alloc_zeroed(size + 1, 1), bytes, size);
            *VECTOR_ADD(&pool->strings) = (struct pooled_string){copy, size};
            return id;
        }
        const struct pooled_string *known = &pool->strings.items[id - 1];
        if (known->size == size && memcmp(known->text, bytes, size) == 0)
            return id;
    }
}

uint32_t string_pool_add(struct string_pool *pool, const char *text)
{
    return text ? string_pool_add_bytes(pool, text, strlen(text)) : 0;
}

const char *string_pool_text(const struct string_pool *pool, uint32_t id)
{
    return id ? pool->strings.items[id - 1].text : "";
}

size_t string_pool_size(const struct string_pool *pool, uint32_t id)
{
    return id ? pool->strings.items[id - 1].size : 0;
}
