/* Encodes and decodes single records. Every function here is signal-safe. */
#pragma once

#include "base/cursor.h"
#include "journal/format.h"

#define ULEB_MAX_BYTES 10
#define RECORD_MAX_ENVELOPE (1 + 2 * ULEB_MAX_BYTES)
#define RECORD_MAX_PAYLOAD (JOURNAL_MAX_FIELDS * ULEB_MAX_BYTES)

struct record {
    uint8_t kind;
    uint64_t time_ns; /* of the last timed record, if this one has no time */
    struct cursor payload;
    uint64_t fields[JOURNAL_MAX_FIELDS];
};

/* The encoders return the number of bytes written. */
size_t record_encode_fields(uint8_t *out, const uint64_t *fields, size_t count);
size_t record_encode_envelope(uint8_t out[RECORD_MAX_ENVELOPE], uint8_t tag, uint64_t elapsed_ns,
                              size_t payload_size);
/* Both at once. `out` has room for the envelope, and ULEB_MAX_BYTES for each field. */
size_t record_encode(uint8_t *out, uint8_t tag, uint64_t elapsed_ns, const uint64_t *fields,
                     size_t count);

/* Advances `record->time_ns` by the record's elapsed time. Returns false at the end, and also
 * sets `cursor->failed` if what is left is not a whole record. */
bool record_decode(struct cursor *cursor, struct record *record);

/* Steps over any whole ordered events, several times faster than decoding them. */
void record_skip_ordered(struct cursor *cursor, uint64_t *time_ns);
