/* Bounds-checked reading of bytes. Every function here is signal-safe.
 *
 * A read past the end yields zero and sets `failed`, which stays set, so a parser checks once
 * after a group of reads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool big_endian;
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size, bool big_endian)
{
    const uint8_t *start = data;
    return (struct cursor){
        .at = start, .end = size ? start + size : start, .big_endian = big_endian};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* Returns the next `size` bytes, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *bytes = cursor->at;
    cursor->at += size;
    return bytes;
}

/* Returns a cursor over the next `size` bytes, and steps past them. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    struct cursor part = cursor_over(bytes, bytes ? size : 0, cursor->big_endian);
    part.failed = cursor->failed;
    return part;
}

/* `size` is 1 to 8. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, unsigned size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    uint64_t value = 0;
    for (unsigned i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[cursor->big_endian ? i : size - 1 - i];
    return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, unsigned size)
{
    uint64_t sign = 1ULL << (8 * size - 1);
    return (int64_t)((cursor_unsigned(cursor, size) ^ sign) - sign);
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
    return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor_left(cursor); shift += 7) {
        uint8_t byte = cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= ~0ULL << (shift + 7);
        return value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    return (int64_t)cursor_leb(cursor, true);
}

/* Returns the NUL-terminated string at the cursor, or "". */
static inline const char *cursor_string(struct cursor *cursor)
{
    const char *start = (const char *)cursor->at;
    while (cursor_byte(cursor))
        continue;
    return cursor->failed ? "" : start;
}
