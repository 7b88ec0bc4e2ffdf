/* A journal that is being written: its header, and room for chunks. Every function here is
 * signal-safe, and may change errno.
 *
 * No descriptor stays open while the path leads to the file, since programs close, count and
 * inherit descriptors. The mapping of the header alone holds the file, and with it the flock that
 * marks the journal as live. Forked children inherit none of the mappings. */
#pragma once

#include "journal/format.h"
#include "journal/rank.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* How a journal that is written inside a program keeps out of its way. */
struct journal_manners {
    /* Runs a step that opens the file and changes which chunks are mapped. */
    void (*run_apart)(void (*step)(void *), void *argument);
    void *(*map)(size_t size, int fd, uint64_t offset);
};

struct journal {
    const struct journal_manners *manners; /* NULL outside a program */
    struct journal_header *header;
    struct journal_header *launcher; /* holds the limits shared by a recording; may be NULL */
    struct journal_header *budget;   /* holds the limit on its size; may be NULL */
    size_t page_size;
    size_t largest_chunk; /* unless a record needs more */
    uint32_t first_chunk_taken;
    uint64_t inode;
    uint64_t device;
    int held;  /* a descriptor from journal_hold(), or 0 */
    int annex; /* another, of the directory JOURNAL_ANNEX; or 0 */
    uint64_t annex_inode;
    const char *name; /* within path */
    char path[PATH_MAX];
};

/* Another process, as seen from outside. */
struct journal_target {
    enum journal_sampler sampler;
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t word_size;
    uint64_t birth;
    uint64_t start_ns;
    uint64_t start_cpu_ns;
};

/* What a journal's creator says of itself. */
struct journal_origin {
    uint32_t flags;
    uint32_t machine;
    uint64_t period_ns;
    size_t page_size;
    struct rank rank; /* if it has none, the launcher's applies */
    struct journal_header *launcher;
    struct journal_header *budget;       /* where there is no launcher */
    const struct journal_target *target; /* NULL for the calling process */
    const struct journal_manners *manners;
};

/* Creates a journal in `directory`. Returns 0, or an errno value. A recording that has stopped
 * gives ECANCELED. */
int journal_create(struct journal *journal, const char *directory,
                   const struct journal_origin *origin);

/* Drops the lock. The journal's streams must not be used afterwards. */
void journal_close(struct journal *journal);

/* These go around a call after which the path may no longer open. If so, two descriptors with high
 * numbers stay open: for this journal, and for those of forked children. */
void journal_hold(struct journal *journal, bool with_annex);
void journal_let_go_if_reachable(struct journal *journal);

/* Maps the header of a journal that holds shared limits, or returns NULL; errno is ESTALE if it is
 * sealed. Forked children inherit this mapping, which does not mark the journal as live. */
struct journal_header *journal_map_shared(const char *path, size_t page_size);

/* Returns a zeroed chunk with `size` set, for at least `least` bytes and if possible `wanted`.
 * Its disk space is reserved. Returns NULL if there is none, or if the recording has stopped. */
struct journal_chunk *journal_take_chunk(struct journal *journal, size_t least, size_t wanted);
/* A stream that has come to the largest chunk will fill it. This costs less than its faults. */
void journal_populate_chunk(struct journal_chunk *chunk, size_t size);
void journal_return_chunk(struct journal *journal, struct journal_chunk *chunk);

/* Tells the launcher that another image is about to create its journal, or no longer is. Creating
 * one says the latter. `launcher` may be NULL. */
void journal_expect_image(struct journal_header *launcher, bool expected);

void journal_stop(struct journal *journal, enum journal_stop reason);
void journal_count_loss(struct journal *journal, uint32_t events);

/* Notes how and when the image ends. ENDING_UNKNOWN takes that back, after a failed exec. */
void journal_set_ending(struct journal *journal, enum journal_ending ending, int value);

static inline bool journal_stopped(const struct journal *journal)
{
    return __atomic_load_n(&journal->header->stop, __ATOMIC_RELAXED) != STOP_NONE;
}

/* Whether the error is that of a file system such as JFFS2. */
static inline bool journal_cannot_map(int error)
{
    return error == ENODEV || error == EINVAL;
}
