/* Hides the secrets in a command line, before it is shown or exported. The journal keeps them. */
#pragma once

#include <stddef.h>

/* Takes arguments that are separated by NULs, and returns them so, to be freed. Each of these
 * becomes "***": the value of an option, an assignment, a header or a JSON member whose name says
 * that it is secret, the password in a URL, and those of secret_options.h. They are also found
 * within an argument, as in the script of `sh -c`. */
char *secrets_mask(const char *command, size_t *size);
