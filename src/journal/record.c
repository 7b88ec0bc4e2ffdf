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

/* The fields are put in place on the guess that their length takes one byte. */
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

bool record_decode(struct cursor *cursor, struct record *record)
{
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

    struct cursor fields = record->payload;
    __builtin_memset(record->fields, 0, sizeof record->fields);
    if (record->kind != RECORD_STRING)
        for (size_t i = 0; i < JOURNAL_MAX_FIELDS && cursor_left(&fields); i++)
            record->fields[i] = cursor_uleb(&fields);
    return true;
}

void record_skip_ordered(struct cursor *cursor, uint64_t *time_ns)
{
    for (struct cursor rest = *cursor;; cursor->at = rest.at) {
        /* Nearly all have no time, and a length of one byte. */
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
