/* Temporary files. */
#pragma once

#include "base/error.h"

#include <stdio.h>

/* A path for mkstemp() or mkdtemp(), in TMPDIR or else /tmp. To be freed. */
char *temporary_template(void);

/* Opens a file that is gone once it is closed. If `path` is given, the file has that name until the
 * caller unlinks it, and the name is to be freed. Returns NULL after setting the error. */
FILE *temporary_open(char **path, struct error *error);

/* Copies the rest of `from`, and closes it. Write errors are left in the error flag of `to`. */
bool temporary_pour(FILE *from, FILE *to, struct error *error);

/* In case memory runs out first. This holds for the last few files. */
void temporary_remove_at_exit(const char *path);
