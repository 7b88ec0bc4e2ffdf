/* Allocates under a function that realigns its stack, as cuBLAS's do, from two lines in turn. */
#include <alloca.h>
#include <stdlib.h>

static __attribute__((noinline)) void allocate(int size)
{
    _Alignas(64) volatile char aligned[64];
    volatile char *dynamic = alloca((size_t)size);
    void *volatile block = malloc((size_t)size);
    aligned[0] = dynamic[0] = 1;
    free(block);
}

static __attribute__((noinline)) void often(int size)
{
    allocate(size);
    __asm__ volatile("");
}

static __attribute__((noinline)) void seldom(int size)
{
    allocate(size);
    __asm__ volatile("nop");
}

int main(int count, char **arguments)
{
    (void)arguments;
    for (int i = 0; i < 3000; i++)
        (i % 3 ? often : seldom)(10 * count);
    return 0;
}
