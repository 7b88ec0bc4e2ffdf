/* Fast hashes for tables in memory; their values are never stored. Signal-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t hash_pair(uint64_t a, uint64_t b)
{
    uint64_t mixed = (a ^ (b * 0xd6e8feb86659fd93ULL)) * 0x9e3779b97f4a7c15ULL;
    return mixed ^ (mixed >> 32);
}

static inline uint64_t hash_bytes(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t hash = size;
    for (; size >= sizeof(uint64_t); size -= sizeof(uint64_t), bytes += sizeof(uint64_t)) {
        uint64_t word;
        __builtin_memcpy(&word, bytes, sizeof word);
        hash = hash_pair(hash, word);
    }
    while (size--)
        hash = hash_pair(hash, *bytes++);
    return hash;
}
