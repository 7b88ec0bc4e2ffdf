#include "base/map.h"

#include "base/alloc.h"
#include "base/hash.h"

struct map_entry {
    uint64_t a;
    uint64_t b;
    uint32_t value;
};

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

/* Returns the key's entry, or the empty one where it belongs. */
static struct map_entry *locate(const struct map *map, uint64_t a, uint64_t b)
{
    for (size_t i = hash_pair(a, b);; i++) {
        struct map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->value || (entry->a == a && entry->b == b))
            return entry;
    }
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->entries = alloc_zeroed(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].value)
            *locate(map, old.entries[i].a, old.entries[i].b) = old.entries[i];
    free(old.entries);
}

uint32_t map_get(const struct map *map, uint64_t a, uint64_t b)
{
    return map->count ? locate(map, a, b)->value : 0;
}

uint32_t map_intern(struct map *map, uint64_t a, uint64_t b, size_t fresh)
{
    if (fresh > UINT32_MAX)
        alloc_fail();
    if (map->count * 4 >= map->capacity * 3)
        grow(map);
    struct map_entry *entry = locate(map, a, b);
    if (!entry->value) {
        *entry = (struct map_entry){a, b, (uint32_t)fresh};
        map->count++;
    }
    return entry->value;
}

uint32_t map_remove(struct map *map, uint64_t a, uint64_t b)
{
    uint32_t value = map_get(map, a, b);
    if (!value)
        return 0;
    /* Move later entries of the probe sequence back, so that no search stops at the hole. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(locate(map, a, b) - map->entries);
    for (size_t i = (hole + 1) & mask; map->entries[i].value; i = (i + 1) & mask) {
        size_t home = hash_pair(map->entries[i].a, map->entries[i].b);
        if (((i - home) & mask) >= ((i - hole) & mask)) {
            map->entries[hole] = map->entries[i];
            hole = i;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
    return value;
}
