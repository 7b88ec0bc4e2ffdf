/* Reads a file a line at a time, with no heap. Signal-safe; changes errno. */
#pragma once

#include "base/builder.h"
#include "base/sys.h"

#include <limits.h>

/* Gets a line without its newline, cut to a little over PATH_MAX. Returns whether to go on. */
typedef bool line_visitor(void *context, char *line);

/* Returns false if the file cannot be opened. */
static inline bool lines_read(const char *path, line_visitor *visit, void *context)
{
    int fd = sys_open(path, O_RDONLY, 0);
    if (fd < 0)
        return false;
    char block[4096];
    char text[PATH_MAX + 128];
    struct builder line = builder_over(text, sizeof text);
    bool going = true;
    long size;
    while (going && (size = sys_read(fd, block, sizeof block)) > 0) {
        for (long i = 0; i < size && going; i++) {
            if (block[i] != '\n') {
                builder_add_char(&line, block[i]);
                continue;
            }
            going = visit(context, text);
            line = builder_over(text, sizeof text);
        }
    }
    sys_close(fd);
    return true;
}

/* Steps over the rest of a field, and the blanks after it. */
static inline const char *next_field(const char *at)
{
    while (*at && *at != ' ' && *at != '\t')
        at++;
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}
