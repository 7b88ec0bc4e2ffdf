/* Temporary files. */
#pragma once

#include <stdio.h>

/* A path for mkstemp() or mkdtemp(), in TMPDIR or else /tmp. To be freed. */
char *temporary_template(void);

/* Copies the rest of `from`, and closes it. Write errors are left in the error flag of `to`. */
void temporary_pour(FILE *from, FILE *to);
