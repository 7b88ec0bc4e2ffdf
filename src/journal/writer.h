/* Appends records to one stream of a journal. One thread uses a writer at a time. Every function
 * here is signal-safe, and may change errno.
 *
 * A record is committed when its function returns. If a definition cannot be written, its number is
 * 0 and the next event, which would have used it, is dropped. Dropped events are counted. */
#pragma once

#include "journal/file.h"
#include "journal/record.h"

struct journal_writer {
    struct journal *journal;
    struct journal_chunk *chunk;
    uint32_t chunk_size;
    uint32_t stream;
    uint32_t chunks;
    uint32_t defined[RECORD_NODE + 1]; /* how many strings, modules and nodes */
    uint32_t retry_in;                 /* records to drop before the disk is tried again */
    bool definition_lost;
    uint64_t time_ns;
    uint64_t sequence; /* this and `handle` are from the chunk's last ordered event */
    uint64_t handle;
};

static inline void journal_writer_init(struct journal_writer *writer, struct journal *journal)
{
    *writer = (struct journal_writer){.journal = journal};
}

/* Each returns the definition's number. An empty string is 0; a long one is cut. */
uint32_t journal_define_string(struct journal_writer *writer, const void *bytes, size_t size);
uint32_t journal_define_text(struct journal_writer *writer, const char *text);
uint32_t journal_define(struct journal_writer *writer, enum record_kind kind,
                        const uint64_t *fields, size_t count);

/* Writes a record that has neither a number nor a time. Returns whether it was written. */
bool journal_declare(struct journal_writer *writer, enum record_kind kind, const uint64_t *fields,
                     size_t count);

void journal_event(struct journal_writer *writer, enum record_kind kind, uint64_t time_ns,
                   const uint64_t *fields, size_t count);

/* Writes an ordered event. Pass its absolute sequence number and handle; both are overwritten in
 * `fields`. The record is timed only if `time_ns` is later than the stream's current time. */
void journal_ordered_event(struct journal_writer *writer, enum record_kind kind, uint64_t time_ns,
                           uint64_t *fields, size_t count);

/* An inline journal_ordered_event() for heap events, which come in millions. `count` must be 2 to
 * 12, so that the length takes one byte. Does not check whether the recording has stopped. */
static inline __attribute__((always_inline)) void
journal_short_event(struct journal_writer *writer, enum record_kind kind, uint64_t time_ns,
                    uint64_t *fields, size_t count)
{
    struct journal_chunk *chunk = writer->chunk;
    if (UNLIKELY(!chunk || time_ns > writer->time_ns || writer->definition_lost ||
                 sizeof *chunk + chunk->used + RECORD_MAX_ENVELOPE + count * ULEB_MAX_BYTES >
                     chunk->size)) {
        journal_ordered_event(writer, kind, time_ns, fields, count);
        return;
    }
    uint64_t step = fields[RESOURCE_SEQUENCE] - writer->sequence;
    uint64_t distance = zigzag_encode((int64_t)(fields[RESOURCE_HANDLE] - writer->handle));
    writer->sequence = fields[RESOURCE_SEQUENCE];
    writer->handle = fields[RESOURCE_HANDLE];
    uint32_t used = chunk->used;
    uint8_t *start = (uint8_t *)(chunk + 1) + used;
    uint8_t *at = record_put_erratic_uleb(record_put_uleb(start + 2, step), distance);
#pragma GCC unroll 2
    for (size_t i = RESOURCE_STACK; i < count; i++)
        at = record_put_erratic_uleb(at, fields[i]);
    start[0] = (uint8_t)kind;
    start[1] = (uint8_t)(at - start - 2);
    __atomic_store_n(&chunk->used, used + (uint32_t)(at - start), __ATOMIC_RELEASE);
}

/* `parent` may be NULL. */
void journal_declare_image(struct journal_writer *writer, const char *command, size_t size,
                           const char *parent);

/* Joins arguments for IMAGE_COMMAND, ending in "..." if they do not fit. Returns the size. */
size_t journal_join_command(char *buffer, size_t capacity, char *const *arguments);

/* `text` may be NULL. */
void journal_note(struct journal_writer *writer, enum note_code code, uint64_t value,
                  const char *text);

/* Writes RECORD_CHILD, if `status`, from waitpid, says that the child has ended. */
void journal_child(struct journal_writer *writer, int pid, int status, uint64_t cpu_ns,
                   uint32_t program);

/* Call before an important record: retries for disk space at once, despite a recent failure. */
static inline void journal_writer_insist(struct journal_writer *writer)
{
    writer->retry_in = 0;
}
