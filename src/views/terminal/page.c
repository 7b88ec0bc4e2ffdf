#include "views/terminal/page.h"

#include "base/builder.h"
#include "base/text.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define USUAL_WIDTH 100
#define LEAST_WIDTH 40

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

void page_put(const struct page *page, enum style style, const char *text, size_t size)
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
    page_put(page, style, lead, indent);
    for (char *rest = text;; fprintf(page->out, "%*s", (int)indent, "")) {
        size_t size = line_size(rest, page->width - LESSER(indent, page->width));
        page_put(page, style, rest, size);
        fputc('\n', page->out);
        rest += size + strspn(rest + size, " ");
        if (!*rest)
            break;
    }
}

void page_command(const struct page *page, const char *lead, const char *command,
                  const char *operands)
{
    AUTO_FREE char *raw = alloc_printf("%s%s %s", lead, command, operands);
    AUTO_FREE char *line = text_printable(raw);
    AUTO_FREE char *end = text_printable(operands);
    if (text_width(line) > page->width) {
        page_put(page, STYLE_DIM, line, strlen(line) - strlen(end));
        fputs("\\\n  ", page->out);
        page_put(page, STYLE_DIM, end, strlen(end));
    } else {
        page_put(page, STYLE_DIM, line, strlen(line));
    }
    fputc('\n', page->out);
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
