#include "views/text/commands.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/text_stream.h"

/* The caller frees the result. */
static char *without_directories(const char *command, bool keeps_options)
{
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    AUTO_FREE char *copy = alloc_printf("%s", command);
    bool has_dropped = false;
    for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
        bool is_path = *word != '-' && !strpbrk(word, "=:") && *text_basename(word);
        if (keeps_options || *word != '-' || word == copy)
            fprintf(out, "%s%s", word == copy ? "" : " ", is_path ? text_basename(word) : word);
        else
            has_dropped = true;
    }
    fputs(has_dropped ? " ..." : "", out);
    return text_stream_close(&stream);
}

static bool fits(const char *text, size_t width)
{
    AUTO_FREE char *printable = text_printable(text);
    return text_width(printable) <= width;
}

char *command_fit(const char *command, size_t width)
{
    AUTO_FREE char *shorter = without_directories(command, true);
    AUTO_FREE char *shortest = without_directories(command, false);
    return text_fit(fits(command, width)   ? command
                    : fits(shorter, width) ? shorter
                                           : shortest,
                    width);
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
