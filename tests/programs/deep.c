/* deep DEPTH SECONDS: works at the bottom of a recursion. */
#include "spin.h"

#include <stdlib.h>

NOINLINE void bottom(double seconds)
{
    SPIN(seconds); /* the hot line */
}

NOINLINE void descend(long depth, double seconds)
{
    if (depth > 1)
        descend(depth - 1, seconds);
    else
        bottom(seconds);
    KEEP_FRAME();
}

int main(int count, char **arguments)
{
    if (count == 3)
        descend(strtol(arguments[1], NULL, 10), strtod(arguments[2], NULL));
    return 0;
}
