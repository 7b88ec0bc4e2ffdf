/* Identifies a file that has no build ID by hashing its first executable segment, less the ELF
 * headers, which stripping does not change. Recordings store the hash, so the algorithm must never
 * change. Signal-safe. */
#pragma once

#include "base/sys.h"

#include <stddef.h>
#include <stdint.h>

#define CODE_HASH_BLOCK 4096U
#define CODE_HASH_MOST_BLOCKS 256U /* of larger code, only this many are hashed, evenly spread */

/* Returns `size` bytes of the file, at most CODE_HASH_BLOCK; or NULL. */
typedef const uint8_t *code_reader(void *context, uint64_t offset, size_t size);

struct code_extent {
    uint64_t offset; /* in the file */
    uint64_t size;
};

static inline struct code_extent code_extent_of(uint64_t offset, uint64_t size,
                                                uint64_t header_size)
{
    uint64_t skipped = offset < header_size ? LESSER(header_size - offset, size) : 0;
    return (struct code_extent){offset + skipped, size - skipped};
}

/* Returns 0 only if the code cannot be read. */
static inline uint32_t code_hash(struct code_extent code, code_reader *read, void *context)
{
    uint64_t blocks = (code.size + CODE_HASH_BLOCK - 1) / CODE_HASH_BLOCK;
    uint64_t stride =
        (blocks + CODE_HASH_MOST_BLOCKS - 1) / CODE_HASH_MOST_BLOCKS * CODE_HASH_BLOCK;
    uint32_t hash = (uint32_t)code.size;
    for (uint64_t done = 0; done < code.size; done += stride) {
        size_t size = (size_t)LESSER(code.size - done, CODE_HASH_BLOCK);
        const uint8_t *bytes = read(context, code.offset + done, size);
        if (!bytes)
            return 0;
        for (size_t i = 0; i + sizeof hash <= size; i += sizeof hash) {
            uint32_t word;
            __builtin_memcpy(&word, bytes + i, sizeof word);
            hash = (hash ^ (HOST_IS_BIG_ENDIAN ? __builtin_bswap32(word) : word)) * 0x9e3779b1U;
            hash ^= hash >> 15;
        }
    }
    return hash ? hash : 1;
}

struct code_file {
    int fd;
    uint8_t block[CODE_HASH_BLOCK];
};

static inline const uint8_t *code_file_read(void *context, uint64_t offset, size_t size)
{
    struct code_file *file = context;
    return sys_read_at(file->fd, file->block, size, offset) == (long)size ? file->block : NULL;
}

static inline uint32_t code_hash_of_file(struct code_extent code, int fd)
{
    struct code_file file;
    file.fd = fd;
    return code_hash(code, code_file_read, &file);
}
