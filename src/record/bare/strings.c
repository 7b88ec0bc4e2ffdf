/* Bytes, strings, and sorting. */
#include "base/builder.h"
#include "base/macros.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef long __attribute__((may_alias)) word;

static bool are_aligned(const void *a, const void *b)
{
    return ((uintptr_t)a | (uintptr_t)b) % sizeof(word) == 0;
}

void *memmove(void *to, const void *from, size_t size)
{
    char *out = to;
    const char *in = from;
    if ((uintptr_t)out - (uintptr_t)in < size) {
        while (size--)
            out[size] = in[size];
        return to;
    }
    if (are_aligned(out, in))
        for (; size >= sizeof(word); size -= sizeof(word), out += sizeof(word), in += sizeof(word))
            *(word *)out = *(const word *)in;
    while (size--)
        *out++ = *in++;
    return to;
}

void *memcpy(void *to, const void *from, size_t size)
{
    return memmove(to, from, size);
}

void *memset(void *to, int byte, size_t size)
{
    char *out = to;
    if (!byte && are_aligned(out, out))
        for (; size >= sizeof(word); size -= sizeof(word), out += sizeof(word))
            *(word *)out = 0;
    while (size--)
        *out++ = (char)byte;
    return to;
}

int memcmp(const void *left, const void *right, size_t size)
{
    const unsigned char *a = left;
    const unsigned char *b = right;
    for (; size; size--, a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

size_t strlen(const char *text)
{
    size_t size = 0;
    while (text[size])
        size++;
    return size;
}

int strncmp(const char *a, const char *b, size_t size)
{
    for (; size && *a && *a == *b; size--, a++)
        b++;
    return size ? (unsigned char)*a - (unsigned char)*b : 0;
}

int strcmp(const char *a, const char *b)
{
    return strncmp(a, b, SIZE_MAX);
}

static int lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter | 0x20 : (unsigned char)letter;
}

int strcasecmp(const char *a, const char *b)
{
    for (; *a && lower(*a) == lower(*b); a++)
        b++;
    return lower(*a) - lower(*b);
}

char *strchr(const char *text, int character)
{
    while (*text && *text != (char)character)
        text++;
    return *text == (char)character ? (char *)text : NULL;
}

char *strrchr(const char *text, int character)
{
    for (size_t i = strlen(text) + 1; i--;)
        if (text[i] == (char)character)
            return (char *)text + i;
    return NULL;
}

char *strstr(const char *text, const char *part)
{
    for (size_t size = strlen(part); strncmp(text, part, size) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

static size_t span(const char *text, const char *set, bool within)
{
    size_t size = 0;
    while (text[size] && (strchr(set, text[size]) != NULL) == within)
        size++;
    return size;
}

size_t strspn(const char *text, const char *set)
{
    return span(text, set, true);
}

size_t strcspn(const char *text, const char *set)
{
    return span(text, set, false);
}

char *strpbrk(const char *text, const char *set)
{
    text += span(text, set, false);
    return *text ? (char *)text : NULL;
}

char *strsep(char **rest, const char *separators)
{
    char *first = *rest;
    *rest = first ? strpbrk(first, separators) : NULL;
    if (*rest)
        *(*rest)++ = '\0';
    return first;
}

char *strerror(int error)
{
    static const struct {
        int error;
        const char *text;
    } known[] = {
        {EPERM, "Operation not permitted"},
        {ENOENT, "No such file or directory"},
        {ESRCH, "No such process"},
        {EIO, "Input/output error"},
        {E2BIG, "Argument list too long"},
        {ENOEXEC, "Exec format error"},
        {EAGAIN, "Resource temporarily unavailable"},
        {ENOMEM, "Cannot allocate memory"},
        {EACCES, "Permission denied"},
        {EBUSY, "Device or resource busy"},
        {EEXIST, "File exists"},
        {ENODEV, "No such device"},
        {ENOTDIR, "Not a directory"},
        {EISDIR, "Is a directory"},
        {EINVAL, "Invalid argument"},
        {EMFILE, "Too many open files"},
        {ETXTBSY, "Text file busy"},
        {EFBIG, "File too large"},
        {ENOSPC, "No space left on device"},
        {EROFS, "Read-only file system"},
        {EPIPE, "Broken pipe"},
        {ENAMETOOLONG, "File name too long"},
        {ENOSYS, "Function not implemented"},
        {ENOTEMPTY, "Directory not empty"},
        {ELOOP, "Too many levels of symbolic links"},
        {EOPNOTSUPP, "Operation not supported"},
        {ESTALE, "Stale file handle"},
        {EDQUOT, "Disk quota exceeded"},
    };
    static char other[32];
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].error == error)
            return (char *)known[i].text;
    snprintf(other, sizeof other, "error %d", error);
    return other;
}

/* Shellsort needs no memory, and is fast on the kernel's symbols, which are nearly sorted. */
void qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    size_t gap = 1;
    while (gap < count / 9)
        gap = 3 * gap + 1;
    for (; gap; gap /= 3) {
        for (size_t next = gap; next < count; next++) {
            for (size_t at = next; at >= gap; at -= gap) {
                char *high = (char *)items + at * size;
                char *low = high - gap * size;
                if (compare(low, high) <= 0)
                    break;
                for (size_t i = 0; i < size; i++) {
                    char byte = low[i];
                    low[i] = high[i];
                    high[i] = byte;
                }
            }
        }
    }
}
