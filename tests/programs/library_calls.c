/* Spends its time getting to cheap functions: through the PLT, and in the vDSO. */
#include <stdlib.h>
#include <time.h>

int main(void)
{
    struct timespec now;
    for (int i = 0; i < 3000000; i++) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        for (int j = 0; j < 20; j++)
            now.tv_nsec = labs(now.tv_nsec);
    }
    return 0;
}
