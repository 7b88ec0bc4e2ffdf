/* Command lines, to show and to suggest. The caller frees each result. */
#pragma once

#include <stddef.h>

/* A recorded command in at most `width` columns. Its paths lose their directories first. Then
 * its options go, which the commands of a build have in common, and then its last words. */
char *command_fit(const char *command, size_t width);

/* One word for a POSIX shell, in quotes if it needs them. */
char *command_quote(const char *word);
