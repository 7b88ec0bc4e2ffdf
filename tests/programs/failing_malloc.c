/* Preloaded, makes the allocation numbered FAIL_AT fail. With 0, it prints their count at the end.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static long fail_at = -1;
static long made;

__attribute__((constructor)) static void begin(void)
{
    const char *number = getenv("FAIL_AT");
    fail_at = number ? strtol(number, NULL, 10) : -1;
    unsetenv("FAIL_AT");
    made = 0;
}

__attribute__((destructor)) static void end(void)
{
    if (!fail_at)
        fprintf(stderr, "%ld allocations\n", made);
}

static int fails(void)
{
    if (++made == fail_at)
        errno = ENOMEM;
    return made == fail_at;
}

void *malloc(size_t size)
{
    return fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    return fails() ? NULL : __libc_realloc(block, size);
}
