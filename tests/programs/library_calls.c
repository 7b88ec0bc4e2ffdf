/* Spends its time getting to cheap functions: through the PLT, and in the vDSO. */
#include <stdlib.h>
#include <time.h>

int main(int count, char **arguments)
{
    long rounds = count > 1 ? strtol(arguments[1], NULL, 10) : 3000000;
    struct timespec now;
    for (long i = 0; i < rounds; i++) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        for (int j = 0; j < 20; j++)
            now.tv_nsec = labs(now.tv_nsec);
    }
    return 0;
}
