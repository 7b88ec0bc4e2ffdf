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

/* Returns the bit that stands for this program's options, or 0 if it has none. */
unsigned secret_options_of(const char *program, size_t size);

/* Returns the options, among those of `programs`, that have the one which `word` begins with; or
 * NULL. Sets `*size` to its length. */
const struct secret_options *secret_options_match(unsigned programs, const char *word,
                                                  size_t *size);
