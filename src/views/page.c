#include "views/page.h"

#include "base/builder.h"
#include "base/text.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define USUAL_WIDTH 100
#define LEAST_WIDTH 40
#define GUTTER 2
#define LEAST_TEXT_WIDTH 8
#define COMFORTABLE_TEXT_WIDTH 28

struct page page_for(FILE *out)
{
    const char *columns = getenv("COLUMNS");
    const char *terminal = getenv("TERM");
    const char *no_colour = getenv("NO_COLOR");
    struct winsize window = {0};
    ioctl(fileno(out), TIOCGWINSZ, &window);
    size_t width = columns ? (size_t)scan_number(&columns, 10) : 0;
    if (!width || width > UINT16_MAX)
        width = window.ws_col ? window.ws_col : USUAL_WIDTH;
    return (struct page){
        .out = out,
        .width = GREATER(width, LEAST_WIDTH),
        .colour = isatty(fileno(out)) && !(no_colour && *no_colour) &&
                  !(terminal && strcmp(terminal, "dumb") == 0),
    };
}

static void put(const struct page *page, enum style style, const char *text, size_t size)
{
    static const char *const codes[] = {[STYLE_BOLD] = "1",
                                        [STYLE_DIM] = "2",
                                        [STYLE_GOOD] = "1;32",
                                        [STYLE_WARNING] = "33",
                                        [STYLE_BAD] = "1;31"};
    if (page->colour && style != STYLE_PLAIN)
        fprintf(page->out, "\033[%sm%.*s\033[0m", codes[style], (int)size, text);
    else
        fwrite(text, 1, size, page->out);
}

/* Returns how many bytes go on the line. A word longer than a line, such as a path, stays whole. */
static size_t line_size(char *text, size_t room)
{
    size_t fitting = 0;
    for (size_t end = strcspn(text, " ");; end += 1 + strcspn(text + end + 1, " ")) {
        char after = text[end];
        text[end] = '\0';
        bool fits = text_width(text) <= room;
        text[end] = after;
        if (!fits && fitting)
            return fitting;
        if (!after)
            return end;
        fitting = end;
    }
}

void page_paragraph(const struct page *page, enum style style, const char *lead, const char *format,
                    ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *raw = alloc_vprintf(format, arguments);
    va_end(arguments);
    AUTO_FREE char *text = text_printable(raw);
    if (page->sink) {
        page->sink->paragraph(page->sink->context, style, lead, text);
        return;
    }
    size_t indent = strlen(lead);
    put(page, style, lead, indent);
    for (char *rest = text;; fprintf(page->out, "%*s", (int)indent, "")) {
        size_t size = line_size(rest, page->width - LESSER(indent, page->width));
        put(page, style, rest, size);
        fputc('\n', page->out);
        rest += size + strspn(rest + size, " ");
        if (!*rest)
            break;
    }
}

void page_gap(const struct page *page)
{
    if (!page->sink)
        fputc('\n', page->out);
}

void page_remainder(const struct page *page, size_t count, size_t shown, const char *where)
{
    if (count > shown)
        page_paragraph(page, STYLE_DIM, "  ", "%zu more; %s lists them all.", count - shown, where);
}

struct figure figure_count(uint64_t count)
{
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct figure figure = {0};
    for (int i = 0, at = 0; i < size; i++) {
        if (i && (size - i) % 3 == 0)
            figure.text[at++] = ',';
        figure.text[at++] = digits[i];
    }
    return figure;
}

struct figure figure_time(uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)nanoseconds;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    struct figure figure;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", decimals, value,
             nanoseconds ? units[unit] : "s");
    return figure;
}

struct figure figure_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024; unit++)
        value /= 1024;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*g %s", value < 999.5 ? 3 : 4, value, units[unit]);
    return figure;
}

struct figure figure_share(uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%.1f%%", LESSER(percent, 999.9));
    return figure;
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = alloc_vprintf(format, arguments);
    va_end(arguments);
    *VECTOR_ADD(&table->cells) = text_printable(text);
}

static size_t total_width(const struct table *table, const size_t *widths, size_t most_for_text)
{
    size_t total = 0;
    for (size_t c = 0; c < table->column_count; c++)
        if (widths[c])
            total +=
                GUTTER + (table->columns[c].is_text ? LESSER(widths[c], most_for_text) : widths[c]);
    return total;
}

/* Dim text gives way first, down to half the width of the rest. */
static void fit_columns(const struct table *table, size_t *widths, size_t page_width)
{
    for (size_t c = table->column_count; c--;)
        if (table->columns[c].is_optional &&
            total_width(table, widths, COMFORTABLE_TEXT_WIDTH) > page_width)
            widths[c] = 0;
    for (size_t c = 0; c < table->column_count; c++)
        widths[c] = LESSER(widths[c], page_width);
    while (total_width(table, widths, SIZE_MAX) > page_width) {
        size_t *widest = NULL;
        size_t most = 0;
        for (size_t c = 0; c < table->column_count; c++) {
            size_t claim = widths[c] * (table->columns[c].is_dim ? 2 : 1);
            if (table->columns[c].is_text && widths[c] > LEAST_TEXT_WIDTH && claim > most) {
                widest = &widths[c];
                most = claim;
            }
        }
        if (!widest)
            return;
        (*widest)--;
    }
}

/* With no cells, prints the headings. */
static void print_row(const struct table *table, const struct page *page, const size_t *widths,
                      char *const *cells)
{
    size_t pending = 0;
    for (size_t c = 0; c < table->column_count; c++) {
        const struct column *column = &table->columns[c];
        if (!widths[c])
            continue;
        AUTO_FREE char *text = text_fit(cells ? cells[c] : column->heading, widths[c]);
        size_t padding = widths[c] - LESSER(text_width(text), widths[c]);
        pending += GUTTER + (column->is_text ? 0 : padding);
        if (text[0]) {
            fprintf(page->out, "%*s", (int)pending, "");
            put(page, !cells || column->is_dim ? STYLE_DIM : STYLE_PLAIN, text, strlen(text));
            pending = 0;
        }
        pending += column->is_text ? padding : 0;
    }
    fputc('\n', page->out);
}

static void print_table(const struct table *table, const struct page *page)
{
    size_t widths[TABLE_MAX_COLUMNS] = {0};
    size_t columns = table->column_count;
    for (size_t i = 0; i < table->cells.count; i++)
        widths[i % columns] = GREATER(widths[i % columns], text_width(table->cells.items[i]));
    for (size_t c = 0; c < columns; c++)
        if (widths[c] && table->columns[c].heading)
            widths[c] = GREATER(widths[c], strlen(table->columns[c].heading));
    fit_columns(table, widths, page->width);

    if (table->columns[0].heading && table->cells.count)
        print_row(table, page, widths, NULL);
    for (size_t i = 0; i + columns <= table->cells.count; i += columns)
        print_row(table, page, widths, table->cells.items + i);
}

void table_finish(struct table *table, const struct page *page)
{
    if (!page->sink)
        print_table(table, page);
    else if (table->cells.count)
        page->sink->table(page->sink->context, table);
    VECTOR_EACH(cell, &table->cells)
        free(*cell);
    VECTOR_FREE(&table->cells);
}
