/* Writes a sealed journal under a temporary name, and then puts it in the original's place. */
#pragma once

#include "base/error.h"
#include "journal/format.h"

#include <stdio.h>

struct sealed_file {
    const char *path;
    char *temporary;
    FILE *out;
    struct journal_header header;
    /* The part of the symbol stream that is not yet written. */
    struct journal_chunk symbols;
    uint8_t *symbol_records;
    unsigned untried; /* chunks left at the minimum compression level */
};

/* After success, sealed_file_commit() or sealed_file_discard() must follow. */
bool sealed_file_create(struct sealed_file *file, const char *path,
                        const struct journal_header *header, struct error *error);

/* Adds a record to the symbol stream. Add all records before any chunk, so that a truncated file
 * still has names for what remains. Write errors are reported by sealed_file_commit(). */
void sealed_file_add_record(struct sealed_file *file, enum record_kind kind, const void *payload,
                            size_t size);
void sealed_file_add_chunk(struct sealed_file *file, const struct journal_chunk *chunk,
                           const uint8_t *records);

bool sealed_file_commit(struct sealed_file *file, struct error *error);
void sealed_file_discard(struct sealed_file *file);
