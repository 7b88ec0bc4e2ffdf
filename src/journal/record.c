#include "journal/record.h"

size_t record_encode_fields(uint8_t *out, const uint64_t *fields, size_t count)
{
    while (count && !fields[count - 1])
        count--;
    uint8_t *at = out;
    for (size_t i = 0; i < count; i++)
        at = record_put_uleb(at, fields[i]);
    return (size_t)(at - out);
}

size_t record_encode_envelope(uint8_t out[RECORD_MAX_ENVELOPE], uint8_t tag, uint64_t elapsed_ns,
                              size_t payload_size)
{
    uint8_t *at = out;
    *at++ = tag;
    if (tag & RECORD_TIMED)
        at = record_put_uleb(at, elapsed_ns);
    return (size_t)(record_put_uleb(at, payload_size) - out);
}

/* Assumes that the payload's length takes one byte, and encodes the fields again if it does not. */
size_t record_encode(uint8_t *out, uint8_t tag, uint64_t elapsed_ns, const uint64_t *fields,
                     size_t count)
{
    uint8_t *payload = out + record_encode_envelope(out, tag, elapsed_ns, 0);
    size_t size = record_encode_fields(payload, fields, count);
    if (size < 0x80) {
        payload[-1] = (uint8_t)size;
    } else {
        payload = record_put_uleb(payload - 1, size);
        record_encode_fields(payload, fields, count);
    }
    return (size_t)(payload - out) + size;
}

/* Decodes a number of up to eight bytes without a branch on its length, which cannot be foreseen.
 * Eight bytes must be readable. Returns its length, or 0 if it is longer. */
static inline unsigned peek_uleb(const uint8_t *at, uint64_t *value)
{
    uint64_t word;
    __builtin_memcpy(&word, at, sizeof word);
    word = HOST_IS_BIG_ENDIAN ? __builtin_bswap64(word) : word;
    uint64_t ends = ~word & 0x8080808080808080ULL;
    if (!ends)
        return 0;
    word &= (ends ^ (ends - 1)) & 0x7f7f7f7f7f7f7f7fULL;
    word = (word & 0x007f007f007f007fULL) | (word >> 1 & 0x3f803f803f803f80ULL);
    word = (word & 0x00003fff00003fffULL) | (word >> 2 & 0x0fffc0000fffc000ULL);
    *value = (word & 0x0fffffff) | (word >> 4 & 0x00fffffff0000000ULL);
    return (unsigned)__builtin_ctzll(ends) / 8 + 1;
}

/* Returns the number of fields. May read past the payload, up to `readable_end`. */
static size_t decode_fields(struct cursor payload, const uint8_t *readable_end, uint64_t *fields)
{
    size_t count = 0;
    if ((size_t)(readable_end - payload.end) >= sizeof(uint64_t)) {
        for (unsigned size;
             payload.at < payload.end && count < JOURNAL_MAX_FIELDS &&
             (size = peek_uleb(payload.at, &fields[count])) && size <= cursor_left(&payload);
             payload.at += size)
            count++;
    }
    while (count < JOURNAL_MAX_FIELDS && cursor_left(&payload))
        fields[count++] = cursor_uleb(&payload);
    return count;
}

bool record_decode(struct cursor *cursor, struct record *record)
{
    const uint8_t *at = cursor->at;
    if (cursor_left(cursor) > 2 + INT8_MAX && at[0] && (at[0] | at[1]) <= INT8_MAX) {
        record->kind = at[0];
        cursor->at = at + 2 + at[1];
        record->payload = (struct cursor){at + 2, cursor->at};
    } else {
        if (!cursor_left(cursor))
            return false;
        uint8_t tag = cursor_byte(cursor);
        record->kind = tag & (uint8_t)~RECORD_TIMED;
        if (tag & RECORD_TIMED)
            record->time_ns += cursor_uleb(cursor);
        record->payload = cursor_split(cursor, cursor_uleb(cursor));
        if (!record->kind)
            cursor_fail(cursor);
        if (cursor->failed)
            return false;
    }
    __builtin_memset(record->fields, 0, RECORD_FEW_FIELDS * sizeof *record->fields);
    if (record->count > RECORD_FEW_FIELDS)
        __builtin_memset(record->fields, 0, sizeof record->fields);
    record->count = record->kind == RECORD_STRING
                        ? 0
                        : (uint8_t)decode_fields(record->payload, cursor->end, record->fields);
    return true;
}

void record_skip_ordered(struct cursor *cursor, uint64_t *time_ns)
{
    for (struct cursor rest = *cursor;; cursor->at = rest.at) {
        /* Fast path: nearly all ordered events have no time, and a one-byte length. */
        while (cursor_left(&rest) > 2 + INT8_MAX && record_is_ordered(rest.at[0]) &&
               rest.at[1] <= INT8_MAX)
            rest.at += 2 + rest.at[1];
        cursor->at = rest.at;
        uint8_t tag = cursor_byte(&rest);
        uint64_t elapsed_ns = tag & RECORD_TIMED ? cursor_uleb(&rest) : 0;
        cursor_take(&rest, cursor_uleb(&rest));
        if (!record_is_ordered(tag & (uint8_t)~RECORD_TIMED) || rest.failed)
            return;
        *time_ns += elapsed_ns;
    }
}
