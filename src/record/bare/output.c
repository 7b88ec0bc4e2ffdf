/* printf for integers and strings, and stdout and stderr. */
#include "base/sys.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An output buffer. `size` also counts the characters that did not fit. */
struct sink {
    char *text;
    size_t capacity;
    size_t size;
};

struct conversion {
    bool to_left;
    char padding;
    size_t width;
    size_t precision;
    unsigned longs;
};

static void put(struct sink *sink, char character)
{
    if (++sink->size < sink->capacity)
        sink->text[sink->size - 1] = character;
}

static void put_field(struct sink *sink, const struct conversion *form, const char *text,
                      size_t size)
{
    for (size_t i = size; !form->to_left && i < form->width; i++)
        put(sink, form->padding);
    for (size_t i = 0; i < size; i++)
        put(sink, text[i]);
    for (size_t i = size; form->to_left && i < form->width; i++)
        put(sink, ' ');
}

static void put_integer(struct sink *sink, const struct conversion *form, char kind, va_list *list)
{
    int64_t value = form->longs > 1 ? va_arg(*list, long long)
                    : form->longs   ? va_arg(*list, long)
                                    : va_arg(*list, int);
    size_t size = form->longs > 1 ? sizeof(long long) : form->longs ? sizeof(long) : sizeof(int);
    bool is_negative = kind == 'd' && value < 0;
    uint64_t rest =
        is_negative ? 0 - (uint64_t)value : (uint64_t)value & UINT64_MAX >> (64 - 8 * size);
    unsigned base = kind == 'x' ? 16 : 10;
    char digits[24];
    char *first = digits + sizeof digits;
    do
        *--first = "0123456789abcdef"[rest % base];
    while (rest /= base);
    if (is_negative)
        *--first = '-';
    put_field(sink, form, first, (size_t)(digits + sizeof digits - first));
}

static size_t read_amount(const char **format, va_list *list)
{
    if (**format == '*') {
        (*format)++;
        return (size_t)va_arg(*list, int);
    }
    size_t amount = 0;
    for (; **format >= '0' && **format <= '9'; (*format)++)
        amount = 10 * amount + (size_t)(**format - '0');
    return amount;
}

/* Returns the rest of the format. */
static const char *convert(struct sink *sink, const char *format, va_list *list)
{
    struct conversion form = {*format == '-', *format == '0' ? '0' : ' ', .precision = SIZE_MAX};
    format += form.to_left;
    form.width = read_amount(&format, list);
    if (*format == '.') {
        format++;
        form.precision = read_amount(&format, list);
    }
    for (; *format == 'l' || *format == 'z'; format++)
        form.longs++;
    if (*format == 's') {
        const char *text = va_arg(*list, const char *);
        size_t size = 0;
        while (size < form.precision && text[size])
            size++;
        put_field(sink, &form, text, size);
    } else if (*format == '%') {
        put(sink, '%');
    } else if (*format == 'd' || *format == 'u' || *format == 'x') {
        put_integer(sink, &form, *format, list);
    } else {
        __builtin_trap();
    }
    return format + 1;
}

int vsnprintf(char *text, size_t capacity, const char *format, va_list arguments)
{
    struct sink sink = {text, capacity};
    va_list list;
    va_copy(list, arguments);
    while (*format) {
        if (*format == '%')
            format = convert(&sink, format + 1, &list);
        else
            put(&sink, *format++);
    }
    va_end(list);
    if (capacity)
        text[LESSER(sink.size, capacity - 1)] = '\0';
    return (int)sink.size;
}

int vasprintf(char **text, const char *format, va_list arguments)
{
    size_t capacity = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    *text = calloc(capacity, 1);
    return *text ? vsnprintf(*text, capacity, format, arguments) : -1;
}

static struct stream {
    int fd;
    bool has_failed;
} streams[] = {{STDOUT_FILENO}, {STDERR_FILENO}};

FILE *stdout = (FILE *)&streams[0];
FILE *stderr = (FILE *)&streams[1];

int fileno(FILE *file)
{
    return ((struct stream *)file)->fd;
}

int ferror(FILE *file)
{
    return ((struct stream *)file)->has_failed;
}

int fflush(FILE *file)
{
    (void)file;
    return 0;
}

size_t fwrite(const void *data, size_t size, size_t count, FILE *file)
{
    for (size_t done = 0; done < size * count;) {
        ssize_t written = write(fileno(file), (const char *)data + done, size * count - done);
        if (written < 0) {
            ((struct stream *)file)->has_failed = true;
            return 0;
        }
        done += (size_t)written;
    }
    return count;
}

int fputs(const char *text, FILE *file)
{
    return fwrite(text, strlen(text), 1, file) ? 0 : EOF;
}

int fputc(int character, FILE *file)
{
    return fwrite(&(char){(char)character}, 1, 1, file) ? character : EOF;
}

int puts(const char *text)
{
    return fputs(text, stdout) == EOF ? EOF : fputc('\n', stdout);
}

int vfprintf(FILE *file, const char *format, va_list arguments)
{
    char *text;
    int size = vasprintf(&text, format, arguments);
    if (size > 0 && fputs(text, file) == EOF)
        size = -1;
    free(text);
    return size;
}

#define FORMATTER(name, parameters, call) \
    int name parameters                   \
    {                                     \
        va_list arguments;                \
        va_start(arguments, format);      \
        int size = call;                  \
        va_end(arguments);                \
        return size;                      \
    }

/* clang-format off */
FORMATTER(printf, (const char *format, ...), vfprintf(stdout, format, arguments))
FORMATTER(fprintf, (FILE *file, const char *format, ...), vfprintf(file, format, arguments))
FORMATTER(asprintf, (char **text, const char *format, ...), vasprintf(text, format, arguments))
FORMATTER(sprintf, (char *text, const char *format, ...), vsnprintf(text, INT32_MAX, format, arguments))
FORMATTER(snprintf, (char *text, size_t capacity, const char *format, ...),
          vsnprintf(text, capacity, format, arguments))
