#include "base/alloc.h"

#include <stdint.h>
#include <stdio.h>

int alloc_failure_status = 2;

void alloc_fail(void)
{
    fputs("stackfall: out of memory\n", stderr);
    exit(alloc_failure_status);
}

void *alloc_zeroed(size_t count, size_t size)
{
    void *block = calloc(GREATER(count, 1), size);
    if (!block)
        alloc_fail();
    return block;
}

void *alloc_resize(void *block, size_t count, size_t size)
{
    block = count <= SIZE_MAX / size ? realloc(block, GREATER(count, 1) * size) : NULL;
    if (!block)
        alloc_fail();
    return block;
}

char *alloc_vprintf(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        alloc_fail();
    return text;
}

char *alloc_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = alloc_vprintf(format, arguments);
    va_end(arguments);
    return text;
}
