/* Options that take a password although their names do not say so, as in `mysql -pPASSWORD`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct secret_options {
    const char *programs; /* names, with a space before and after each */
    const char *options[4];
    char after_user;  /* the separator in a value such as USER:PASSWORD; or 0 */
    bool is_attached; /* the value must be attached, as in -pPASSWORD */
};

/* Returns NULL if the program is not known to have such options. */
const struct secret_options *secret_options_of(const char *program, size_t size);

/* Returns the length of the option that `word` begins with, or 0. */
size_t secret_options_match(const struct secret_options *options, const char *word);
