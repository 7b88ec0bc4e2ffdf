/* Reads a journal of either byte order: sealed, unsealed, still growing, or cut at any byte.
 * It sees the journal as it was when opened. */
#pragma once

#include "base/vector.h"
#include "journal/front.h"
#include "journal/record.h"

struct chunk_place {
    struct journal_chunk header; /* in the host's byte order; `used` stops at a cut */
    uint64_t offset;
    uint32_t wanted; /* of the used bytes: all, unless the reader's owner lowers it */
};

struct journal_reader {
    int fd;
    struct journal_header header;      /* in the host's byte order */
    VECTOR(struct chunk_place) chunks; /* by stream, then by index */
    bool live;                         /* a writer holds it */
    bool damaged;                      /* cut short or corrupt: some records are missing */
};

/* Only JOURNAL_OPENED needs journal_reader_close(). While an unsealed journal that is not live
 * is open, no writer can hold it. */
enum journal_status journal_reader_open(struct journal_reader *reader, const char *path,
                                        struct error *error);
void journal_reader_close(struct journal_reader *reader);

/* Reads a chunk's `used` bytes of records. On failure, marks the reader as damaged. */
bool journal_reader_load(struct journal_reader *reader, const struct chunk_place *chunk,
                         uint8_t *records);

/* Iterates over the records of one stream. */
struct stream_reader {
    struct journal_reader *journal;
    uint32_t stream;
    size_t first_chunk;
    size_t next_chunk;
    bool skips_ordered; /* events; the times of the others stay right */
    uint8_t *buffer;
    struct cursor cursor;
    /* The current record. Its payload lasts until the next. An ordered event's sequence number and
     * handle are whole. */
    struct record record;
    uint64_t sequence;
    uint64_t handle;
};

/* Starts on the stream whose chunks begin at `first_chunk`. Returns where the next stream's do. */
size_t stream_reader_init(struct stream_reader *stream, struct journal_reader *journal,
                          size_t first_chunk);

/* Goes on from where it was, in a later reader of the same journal. Returns the same. */
size_t stream_reader_resume(struct stream_reader *stream, struct journal_reader *journal,
                            size_t first_chunk);
void stream_reader_deinit(struct stream_reader *stream);
bool stream_reader_next(struct stream_reader *stream);
