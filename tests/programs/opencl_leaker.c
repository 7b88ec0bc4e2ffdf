/* A library, for scripts that must leak. */
#include "opencl.h"

static void *volatile block;

void leak(size_t size)
{
    if (!context)
        open_device();
    block = malloc(size);
    BUFFER(size);
    STAY();
}
