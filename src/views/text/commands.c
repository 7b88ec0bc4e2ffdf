#include "views/text/commands.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/text_stream.h"

char *command_fit(const char *command, size_t width)
{
    AUTO_FREE char *printable = text_printable(command);
    if (text_width(printable) <= width)
        return text_fit(command, width);
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    AUTO_FREE char *copy = alloc_printf("%s", command);
    for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
        bool is_path = *word != '-' && !strpbrk(word, "=:") && *text_basename(word);
        fprintf(out, "%s%s", is_path ? text_basename(word) : word, rest ? " " : "");
    }
    AUTO_FREE char *shorter = text_stream_close(&stream);
    return text_fit(shorter, width);
}

char *command_quote(const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
                                "_-+.,/:@%=";
    if (*word && !word[strspn(word, plain)])
        return alloc_printf("%s", word);
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    fputc('\'', out);
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    fputc('\'', out);
    return text_stream_close(&stream);
}
