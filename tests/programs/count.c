/* count ROUNDS: works without floating point. */
#include "spin.h"

#include <stdlib.h>

NOINLINE void count(long rounds)
{
    for (volatile long turn = 0; turn < rounds * 100000; turn++)
        continue;
}

NOINLINE void count_twice(long rounds)
{
    count(rounds);
    count(rounds);
    KEEP_FRAME();
}

int main(int argument_count, char **arguments)
{
    if (argument_count == 2)
        count_twice(strtol(arguments[1], NULL, 10));
    return 0;
}
