/* String helpers. Names from a profiled program are arbitrary bytes, so they may need escaping. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TEXT_INVALID UINT32_MAX

/* Decodes one UTF-8 character and steps past it. A bad byte is stepped over as TEXT_INVALID. */
uint32_t text_next(const char **text);

/* Whether a terminal would act on the character instead of showing it. */
bool text_is_control(uint32_t character);

/* Returns a copy, to be freed, with control characters and bad bytes written as \xNN. */
char *text_printable(const char *text);

/* Terminal columns taken by printable text. */
size_t text_width(const char *text);

/* Whether a word ends before `at`, which is not the text's start: at a space or a sign, or where
 * capitals show one, as in "fooBar" and "CUDAFunctor". */
bool text_starts_word(const char *at);

/* Returns a printable copy, to be freed, that is at most `width` columns wide. Whole words at its
 * end are replaced by "...". A word is cut only if too little would be left otherwise. */
char *text_fit(const char *text, size_t width);

/* Removes trailing white space in place, and returns a pointer past any leading white space. */
char *text_trim(char *text);

const char *text_basename(const char *path);

/* Like text_basename(), but keeps the directory of Python's many "package/__init__.py". */
const char *text_short_path(const char *path);

/* Unlike the functions above, the rest are signal-safe, because the agent uses them too. */
static inline bool text_equals(const char *a, const char *b)
{
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return *a == *b;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix) {
        text++;
        prefix++;
    }
    return !*prefix;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text);
    return size >= strlen(suffix) && text_equals(text + size - strlen(suffix), suffix);
}

/* `prefixes` ends with NULL. */
static inline bool text_starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (text_starts_with(text, *prefixes))
            return true;
    return false;
}
