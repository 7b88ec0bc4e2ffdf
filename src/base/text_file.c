#include "base/text_file.h"

#include "base/alloc.h"
#include "base/text.h"

#include <iconv.h>
#include <stdio.h>
#include <string.h>

#define BYTE_ORDER_MARK 0xfeff
#define NO_BREAK_SPACE 0xa0
#define ZERO_WIDTH_SPACE 0x200b
#define END_OF_FILE_MARK 0x1a

static bool is_utf8(const char *text)
{
    while (*text)
        if (text_next(&text) == TEXT_INVALID)
            return false;
    return true;
}

/* Returns NULL for UTF-8. UTF-16 with no byte order mark is known by a zero in its first unit. */
static const char *encoding_of(const char *bytes, size_t size)
{
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1])))
        return "UTF-16LE";
    if (size >= 2 && (memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1])))
        return "UTF-16BE";
    return is_utf8(bytes) ? NULL : "WINDOWS-1252";
}

/* Returns NULL if the bytes are not of that encoding. */
static char *convert(char *bytes, size_t *size, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding ? encoding : "UTF-8");
    if (converter == (iconv_t)-1)
        return NULL;
    size_t room = 3 * *size;
    char *text = alloc_zeroed(room + 1, 1);
    char *out = text;
    bool converted = iconv(converter, &bytes, size, &out, &room) != (size_t)-1;
    iconv_close(converter);
    *size = (size_t)(out - text);
    if (converted)
        return text;
    free(text);
    return NULL;
}

/* Normalises newlines and spaces. Drops byte order marks anywhere, since cat may join files. */
static void tidy(char *text)
{
    char *out = text;
    for (const char *in = text; *in;) {
        const char *start = in;
        uint32_t character = text_next(&in);
        if (character == '\r' || character == NO_BREAK_SPACE) {
            in += character == '\r' && *in == '\n';
            *out++ = character == '\r' ? '\n' : ' ';
        } else if (character != BYTE_ORDER_MARK && character != ZERO_WIDTH_SPACE &&
                   character != END_OF_FILE_MARK) {
            while (start < in)
                *out++ = *start++;
        }
    }
    *out = '\0';
}

char *text_file_read(const char *path, unsigned most_megabytes, struct error *error)
{
    size_t most = (size_t)most_megabytes << 20;
    AUTO_FREE char *bytes = alloc_zeroed(most + 2, 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(bytes, 1, most + 1, file) : 0;
    bool readable = file && !ferror(file);
    if (!readable)
        error_from_errno(error, "cannot read %s", path);
    if (file)
        fclose(file);
    if (!readable)
        return NULL;
    if (size > most) {
        error_set(error, "%s is larger than the limit of %u MiB", path, most_megabytes);
        return NULL;
    }
    char *text = convert(bytes, &size, encoding_of(bytes, size));
    if (!text || strlen(text) != size) {
        free(text);
        error_set(error, "%s is not a text file", path);
        return NULL;
    }
    tidy(text);
    return text;
}
