/* Text that fits a terminal. Whatever passes through here is made printable. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD
};

struct table;

/* Takes a page's contents in place of a terminal. */
struct page_sink {
    void (*paragraph)(void *context, enum style style, const char *lead, const char *text);
    void (*table)(void *context, const struct table *table);
    void *context;
};

struct page {
    FILE *out;
    size_t width;
    bool colour;
    const struct page_sink *sink; /* or NULL */
};

/* Colour needs a terminal, and no NO_COLOR. The width is COLUMNS, or else the terminal's. */
struct page page_for(FILE *out);

/* A paragraph, wrapped at spaces. Further lines are indented as far as `lead` reaches. */
void page_paragraph(const struct page *page, enum style style, const char *lead, const char *format,
                    ...) PRINTF_LIKE(4);

void page_gap(const struct page *page);

/* After a list that was cut short: says how many of `count` are not shown, and `where` they are. */
void page_remainder(const struct page *page, size_t count, size_t shown, const char *where);

/* Short strings that can be passed straight to printf. */
struct figure {
    char text[32];
};

struct figure figure_count(uint64_t count);                /* 1,234 */
struct figure figure_time(uint64_t nanoseconds);           /* 1.23 ms */
struct figure figure_bytes(uint64_t bytes);                /* 1.5 MiB */
struct figure figure_share(uint64_t part, uint64_t whole); /* 12.3% */

#define TABLE_MAX_COLUMNS 8

struct column {
    const char *heading; /* NULL: the table has no headings */
    bool is_text;        /* left-aligned, and shortened if the page is too narrow */
    bool is_dim;
    bool is_optional; /* dropped if it would squeeze the text */
};

struct table {
    const struct column *columns;
    size_t column_count;
    VECTOR(char *) cells;
};

#define TABLE_OF(column_array)                                            \
    {                                                                     \
        .columns = (column_array), .column_count = COUNT_OF(column_array) \
    }

/* Cells are added row by row. A column whose cells are all empty is left out. */
void table_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2);

/* Prints the table and frees its cells. */
void table_finish(struct table *table, const struct page *page);
