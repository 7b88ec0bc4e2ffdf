#include "views/export/xml.h"

#include "base/text.h"

/* XML cannot represent these two code points, nor control characters. */
#define IS_NOT_XML(character) ((character) == 0xfffe || (character) == 0xffff)

void xml_text(FILE *out, const char *text)
{
    while (*text) {
        const char *start = text;
        uint32_t character = text_next(&text);
        if (character < 0x80 && strchr("&<>\"", (int)character))
            fprintf(out, "&#%u;", character);
        else if (character == TEXT_INVALID || IS_NOT_XML(character) ||
                 (character != '\n' && text_is_control(character)))
            fputs("\xef\xbf\xbd", out);
        else
            fwrite(start, 1, (size_t)(text - start), out);
    }
}

void xml_attribute(FILE *out, const char *name, const char *value)
{
    fprintf(out, " %s=\"", name);
    xml_text(out, value);
    fputc('"', out);
}
