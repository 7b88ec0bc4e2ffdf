#include "base/alloc.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES (2U << 20)

int alloc_failure_status = 2;

void alloc_fail(void)
{
    fputs("stackfall: out of memory\n", stderr);
    exit(alloc_failure_status);
}

/* Large tables are read at random, which costs far less on huge pages. */
static void *advise(void *block, size_t size)
{
    if (size >= HUGE_PAGE_BYTES) {
        size_t lead = (uintptr_t)block % (uintptr_t)getpagesize();
        syscall(SYS_madvise, (char *)block - lead, size + lead, MADV_HUGEPAGE);
    }
    return block;
}

void *alloc_zeroed(size_t count, size_t size)
{
    void *block = calloc(GREATER(count, 1), size);
    if (!block)
        alloc_fail();
    return advise(block, count * size);
}

void *alloc_resize(void *block, size_t count, size_t size)
{
    block = count <= SIZE_MAX / size ? realloc(block, GREATER(count, 1) * size) : NULL;
    if (!block)
        alloc_fail();
    return advise(block, count * size);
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
