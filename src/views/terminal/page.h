/* Lays out text for a terminal's width. Unprintable characters are escaped. */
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

/* Receives a page's paragraphs and tables, which are then not printed. */
struct page_sink {
    void (*paragraph)(void *context, enum style style, const char *lead, const char *text);
    void (*table)(void *context, const struct table *table);
    void *context;
};

struct page {
    FILE *out;
    size_t width;
    bool colour;
    bool is_brief;                /* all must fit one screen, so stacks and lists are cut shorter */
    const struct page_sink *sink; /* or NULL */
};

/* Colour needs a terminal, and no NO_COLOR. The width is COLUMNS, or else the terminal's. */
struct page page_for(FILE *out);

/* A paragraph, wrapped at spaces. Further lines are indented as far as `lead` reaches. */
void page_paragraph(const struct page *page, enum style style, const char *lead, const char *format,
                    ...) PRINTF_LIKE(4);

/* A command to copy, on one line if it fits; or else with `operands` after a backslash. */
void page_command(const struct page *page, const char *lead, const char *command,
                  const char *operands);

void page_gap(const struct page *page);

/* Writes `text` without escaping it, so it must be printable already. */
void page_put(const struct page *page, enum style style, const char *text, size_t size);

/* Follows a truncated list: says how many of `count` items are not shown, and `where` they are. */
void page_remainder(const struct page *page, size_t count, size_t shown, const char *where);
