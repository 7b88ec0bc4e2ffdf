/* Appends records to one stream of a journal. One thread uses a writer at a time. Every function
 * here is signal-safe, and may change errno.
 *
 * A record is committed when its function returns. A definition that could not be written yields
 * 0 and loses the next event, which would have used it; lost events are counted. */
#pragma once

#include "journal/file.h"

struct journal_writer {
    struct journal *journal;
    struct journal_chunk *chunk;
    uint32_t stream;
    uint32_t chunks;
    uint32_t defined[RECORD_NODE + 1]; /* how many strings, modules and nodes */
    uint32_t retry_in;                 /* records until the disk is tried again */
    bool definition_lost;
    uint64_t time_ns;
    uint64_t sequence; /* with the next, of the chunk's last ordered event */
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

/* The same for an ordered event. Its sequence number and handle are given whole, and are
 * overwritten. It has a time of its own only if `time_ns` is later than the stream's. */
void journal_ordered_event(struct journal_writer *writer, enum record_kind kind, uint64_t time_ns,
                           uint64_t *fields, size_t count);

/* `parent` may be NULL. */
void journal_declare_image(struct journal_writer *writer, const char *command, size_t size,
                           const char *parent);

/* Joins arguments as IMAGE_COMMAND has them, ending in "..." if they do not fit. Returns the size.
 */
size_t journal_join_command(char *buffer, size_t capacity, char *const *arguments);

/* `text` may be NULL. */
void journal_note(struct journal_writer *writer, enum note_code code, uint64_t value,
                  const char *text);

/* Writes RECORD_CHILD, if `status`, from waitpid, says that the child has ended. */
void journal_child(struct journal_writer *writer, int pid, int status, uint64_t cpu_ns);
