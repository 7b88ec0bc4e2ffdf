/* An allocator in whose realloc the process is killed, as it would be for lack of memory. */
#include <signal.h>
#include <stddef.h>

void *__libc_realloc(void *block, size_t size);

void *realloc(void *block, size_t size)
{
    if (size == 7777777)
        raise(SIGKILL);
    return __libc_realloc(block, size);
}
