/* Burns CPU time, in the function that uses it. */
#pragma once

#include <time.h>

#define NOINLINE __attribute__((noinline))
/* After a call, keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static inline __attribute__((always_inline)) double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define SPIN(seconds)                                                        \
    for (double end = thread_seconds() + (seconds); thread_seconds() < end;) \
        for (int turn = 0; turn < 200000; turn++)                            \
    __asm__ volatile("" : : "r"(turn))
