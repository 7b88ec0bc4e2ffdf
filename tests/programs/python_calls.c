/* A library for Python to call. */
#include "spin.h"

#include <stdlib.h>

void *volatile kept;

void leak(size_t size)
{
    kept = malloc(size); /* the leak */
}

void call_back(void (*callback)(void))
{
    callback();
    kept = NULL;
}

void burn(int milliseconds)
{
    SPIN(milliseconds / 1000.0);
}

void crash(void)
{
    *(volatile int *)kept = 1;
}
