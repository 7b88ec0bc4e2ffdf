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

/* Replaces template arguments with "<...>", wherever that makes the name shorter. */
static void collapse_templates(char *text)
{
    static const char collapsed[] = "<...>";
    for (char *open = text; (open = strchr(open, '<')); open++) {
        if (open == text || !(isalnum((unsigned char)open[-1]) || open[-1] == '_'))
            continue;
        char *end = open + 1;
        size_t depth = 1;
        for (; *end && depth; end++)
            depth = depth + (*end == '<') - (*end == '>');
        if (depth)
            return;
        if ((size_t)(end - open) > strlen(collapsed)) {
            memmove(open + strlen(collapsed), end, strlen(end) + 1);
            memcpy(open, collapsed, sizeof collapsed - 1);
        }
    }
}

char *text_fit(const char *text, size_t width)
{
    static const char gap[] = "...";
    char *whole = text_printable(text);
    if (text_width(whole) > width)
        collapse_templates(whole);
    size_t left = text_width(whole);
    if (left <= width)
        return whole;

    size_t room = width > strlen(gap) ? width - strlen(gap) : 0;
    const char *head_end = whole;
    size_t head = 0;
    while (head + 2 <= room / 2)
        head += character_width(text_next(&head_end));
    const char *tail = head_end;
    for (left -= head; left > room - head;)
        left -= character_width(text_next(&tail));
    char *fitted = alloc_printf("%.*s%s%s", (int)(head_end - whole), whole, gap, tail);
    free(whole);
    return fitted;
}

const char *text_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *text_trim(char *text)
{
    static const char space[] = " \t\n\v\f\r";
    text += strspn(text, space);
    for (size_t size = strlen(text); size && strchr(space, text[size - 1]);)
        text[--size] = '\0';
    return text;
}
