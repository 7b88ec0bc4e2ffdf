#include "base/text.h"

#include "base/alloc.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

uint32_t text_next(const char **text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)*text;
    (*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return TEXT_INVALID;
    unsigned more = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
    uint32_t character = bytes[0] & (0x3fU >> more);
    for (unsigned i = 1; i <= more; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return TEXT_INVALID;
        character = character << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < least[more] || character > 0x10ffff || surrogate)
        return TEXT_INVALID;
    *text += more;
    return character;
}

bool text_is_control(uint32_t character)
{
    bool separator_or_direction = (character >= 0x2028 && character <= 0x202e) ||
                                  (character >= 0x2066 && character <= 0x2069);
    return character < 0x20 || (character >= 0x7f && character < 0xa0) || separator_or_direction;
}

char *text_printable(const char *text)
{
    char *copy = alloc_zeroed(strlen(text) + 1, sizeof "\\xNN");
    char *out = copy;
    while (*text) {
        const char *byte = text;
        uint32_t character = text_next(&text);
        for (; byte < text; byte++) {
            if (character == TEXT_INVALID || text_is_control(character))
                out += sprintf(out, "\\x%02x", (unsigned char)*byte);
            else
                *out++ = *byte;
        }
    }
    return copy;
}

/* Approximates wcwidth() well enough to align columns, without depending on the locale. */
static size_t character_width(uint32_t c)
{
    if (c >= 0x300 && c <= 0x36f)
        return 0;
    bool wide = (c >= 0x2e80 && c <= 0xd7a3) || (c >= 0xff00 && c <= 0xff60) ||
                (c >= 0x1f300 && c <= 0x3ffff);
    return wide ? 2 : 1;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += character_width(text_next(&text));
    return width;
}

bool text_starts_word(const char *at)
{
    unsigned char before = (unsigned char)at[-1];
    unsigned char here = (unsigned char)*at;
    if (before >= 0x80 || here >= 0x80)
        return false;
    return !isalnum(here) ||
           (isupper(here) && isalpha(before) && (islower(before) || islower((unsigned char)at[1])));
}

char *text_fit(const char *text, size_t width)
{
    static const char gap[] = "...";
    char *whole = text_printable(text);
    if (text_width(whole) <= width)
        return whole;
    const char *end = whole;
    const char *word_end = NULL;
    for (size_t used = strlen(gap);;) {
        const char *next = end;
        used += character_width(text_next(&next));
        if (used > width)
            break;
        end = next;
        /* A dot or a colon may lead on to a file's suffix or to a line number. */
        bool is_in_place = (*end == '.' || *end == ':') && isalnum((unsigned char)end[1]);
        if (text_starts_word(end) && !is_in_place && !strchr(" :.,_/", end[-1]))
            word_end = end;
    }
    end = word_end && (size_t)(word_end - whole) >= width / 3 ? word_end : end;
    char *fitted = alloc_printf("%.*s%s", (int)(end - whole), whole, gap);
    free(whole);
    return fitted;
}

const char *text_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *text_short_path(const char *path)
{
    const char *name = text_basename(path);
    if (name > path && text_equals(name, "__init__.py"))
        for (name--; name > path && name[-1] != '/';)
            name--;
    return name;
}

char *text_trim(char *text)
{
    static const char space[] = " \t\n\v\f\r";
    text += strspn(text, space);
    for (size_t size = strlen(text); size && strchr(space, text[size - 1]);)
        text[--size] = '\0';
    return text;
}
