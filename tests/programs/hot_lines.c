/* hot_lines [SCALE]: time in a function's own lines, and in the C library under another. */
#include "spin.h"

#include <stdlib.h>
#include <string.h>

#define count_to(end) for (volatile long turn = 0; turn < (end); turn++)

static char block[1 << 20];

NOINLINE void mix(long turns)
{
    count_to(turns);     /* the cool line */
    count_to(3 * turns); /* the hot line */
}

NOINLINE void wipe(void)
{
    memset(block, block[0] + 1, sizeof block); /* the library call */
    KEEP_FRAME();
}

/* Its name starts like that of the hotter function above, which a search would find instead. */
NOINLINE void mix_more(void)
{
    SPIN(0.05);
}

NOINLINE void often(double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        mix(100000); /* the frequent call */
}

NOINLINE void seldom(double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        mix(100000); /* the rare call */
}

int main(int count, char **arguments)
{
    often(0.3 * (count > 1 ? strtod(arguments[1], NULL) : 1));
    seldom(0.1);
    mix_more();
    for (double end = thread_seconds() + 0.15; thread_seconds() < end;)
        wipe();
    return 0;
}
