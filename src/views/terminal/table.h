/* A table that fits a page. */
#pragma once

#include "views/terminal/figures.h"
#include "views/terminal/page.h"

#define TABLE_MAX_COLUMNS 8

struct column {
    const char *heading; /* NULL: the table has no headings */
    bool is_text;        /* left-aligned, and shortened if the page is too narrow */
    bool is_dim;
    bool is_optional; /* dropped if the text columns would get too narrow */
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
