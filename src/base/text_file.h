/* Reads a file that a person has typed, however their editor saved it. */
#pragma once

#include "base/error.h"

/* Returns the text, to be freed, as UTF-8 with no byte order mark, "\n" between lines, and plain
 * spaces in place of unbreakable ones. UTF-16 and Windows-1252 are converted. Returns NULL after
 * setting the error. */
char *text_file_read(const char *path, unsigned most_megabytes, struct error *error);
