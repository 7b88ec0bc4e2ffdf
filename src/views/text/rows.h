/* Merges the rows of a table that would look the same. */
#pragma once

#include "base/string_pool.h"

#define ROW_LABELS 3
#define ROW_SUMS 6

struct row {
    const char *labels[ROW_LABELS]; /* "" if unused */
    const void *first;              /* what the first of the merged rows stood for */
    size_t order;
    uint64_t sums[ROW_SUMS];
};

/* A zeroed one is empty. */
struct rows {
    VECTOR(struct row) all;
    struct string_pool strings;
    struct map index;
};

/* Returns the row with these labels, for the caller to add to. It lasts until the next call. */
struct row *rows_at(struct rows *rows, const void *item, const char *const labels[ROW_LABELS]);
#define ROWS_AT(rows, item, ...) rows_at(rows, item, (const char *[ROW_LABELS]){__VA_ARGS__})

/* The largest first sum comes first. No row can be added afterwards. */
void rows_sort(struct rows *rows);
void rows_deinit(struct rows *rows);

/* Loops over at most `most` rows. */
#define ROWS_EACH(row, rows, most)                  \
    for (const struct row *row = (rows)->all.items; \
         (row) && (row) < (rows)->all.items + LESSER((rows)->all.count, most); (row)++)
