/* Finds and reads the source files that a recording names. A recording can name any file, and what
 * is shown of it may be shared, so only files with the suffix of a programming language are read.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SOURCE_LINE_WIDTH 200

struct source_file {
    char *text;    /* to be freed; NULL if the file was not found */
    bool is_newer; /* than the recording, so its lines may have moved */
};

/* `directory` is searched first, and may be NULL. `function` is any function in the file: a Java
 * class records only its file's base name, so the directory is derived from its package. */
struct source_file source_file_read(const char *file, const char *function, const char *directory,
                                    uint64_t recorded_wall_ns);

/* Copies the line at `*text`, with spaces for its tabs, and steps to the next line. */
void source_take_line(const char **text, char line[SOURCE_LINE_WIDTH + 1]);
