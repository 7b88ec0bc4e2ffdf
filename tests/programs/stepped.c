/* Code for tests/unit/stepper.c to run one instruction at a time. */
#include "spin.h"

#include <alloca.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile int sink;

NOINLINE static int leaf(int value)
{
    return value * 3 + sink;
}

NOINLINE static int fibonacci(int n)
{
    return n < 2 ? leaf(n) : fibonacci(n - 1) + fibonacci(n - 2);
}

NOINLINE static int early_return(int value)
{
    if (value & 1)
        return 0;
    return leaf(value) + leaf(value + 1);
}

NOINLINE static int tail_call(int value)
{
    return leaf(value + 1);
}

NOINLINE static int large_frame(int value)
{
    volatile char large[600000];
    large[value] = 1;
    return leaf(large[value]) + 1;
}

NOINLINE static int realigned(int size)
{
    _Alignas(128) volatile char aligned[128];
    volatile char *dynamic = alloca((size_t)size);
    aligned[0] = dynamic[0] = 1;
    return leaf(aligned[0]) + dynamic[0];
}

NOINLINE static int dynamic_frame(int size)
{
    volatile char array[size];
    array[0] = 1;
    return realigned(size) + array[0];
}

NOINLINE static int variadic(const char *format, ...)
{
    char text[64];
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return size;
}

static int compare(const void *a, const void *b)
{
    return leaf(*(const int *)a) - leaf(*(const int *)b);
}

void entry(void)
{
    int numbers[] = {5, 3, 8, 1, 9, 2};
    struct timespec now;
    for (int round = 0; round < 2; round++) {
        sink += fibonacci(5) + early_return(round) + tail_call(round) + large_frame(round);
        sink += dynamic_frame(40 + round) + variadic("%d %s %f", round, "text", 1.5);
        qsort(numbers, sizeof numbers / sizeof *numbers, sizeof *numbers, compare);
        clock_gettime(CLOCK_MONOTONIC, &now);
        char *volatile copy = strdup("text");
        free(copy);
    }
}
