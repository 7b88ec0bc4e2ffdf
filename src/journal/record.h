/* Encodes and decodes single records. Every function here is signal-safe. */
#pragma once

#include "base/cursor.h"
#include "base/macros.h"
#include "journal/format.h"

#define ULEB_MAX_BYTES 10
#define RECORD_MAX_ENVELOPE (1 + 2 * ULEB_MAX_BYTES)
#define RECORD_MAX_PAYLOAD (JOURNAL_MAX_FIELDS * ULEB_MAX_BYTES)

/* Most records have at most this many fields, so record_decode() clears only these unless the last
 * record had more. Beyond them, a caller may change only fields that are not 0. */
#define RECORD_FEW_FIELDS 8

/* Must be zeroed before the first record_decode(). */
struct record {
    uint8_t kind;
    uint8_t count;    /* the number of fields in the payload */
    uint64_t time_ns; /* of the last timed record, if this one has no time */
    struct cursor payload;
    uint64_t fields[JOURNAL_MAX_FIELDS];
};

static inline uint8_t *record_put_uleb(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

/* record_put_uleb() without a branch on the length, for values whose length is unpredictable. It
 * may write up to three bytes past the end of the number. */
static inline uint8_t *record_put_erratic_uleb(uint8_t *out, uint64_t value)
{
    if (UNLIKELY(value >> 28))
        return record_put_uleb(out, value);
    uint32_t halves = ((uint32_t)value & 0x3fff) | ((uint32_t)value << 2 & 0x3fff0000);
    uint32_t bytes = (halves & 0x007f007f) | (halves << 1 & 0x7f007f00);
    unsigned last = (31U ^ (unsigned)__builtin_clz(bytes | 1)) / 8;
    bytes |= 0x808080U >> (24 - 8 * last);
    bytes = HOST_IS_BIG_ENDIAN ? __builtin_bswap32(bytes) : bytes;
    __builtin_memcpy(out, &bytes, sizeof bytes);
    return out + last + 1;
}

/* The encoders return the number of bytes written. */
size_t record_encode_fields(uint8_t *out, const uint64_t *fields, size_t count);
size_t record_encode_envelope(uint8_t out[RECORD_MAX_ENVELOPE], uint8_t tag, uint64_t elapsed_ns,
                              size_t payload_size);
/* Encodes envelope and fields. `out` needs room for the envelope, and ULEB_MAX_BYTES per field. */
size_t record_encode(uint8_t *out, uint8_t tag, uint64_t elapsed_ns, const uint64_t *fields,
                     size_t count);

/* Advances `record->time_ns` by the record's elapsed time. Returns false at the end, and also
 * sets `cursor->failed` if what is left is not a whole record. */
bool record_decode(struct cursor *cursor, struct record *record);

/* Steps over any whole ordered events, several times faster than decoding them. */
void record_skip_ordered(struct cursor *cursor, uint64_t *time_ns);
