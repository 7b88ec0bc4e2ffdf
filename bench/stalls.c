/* stalls MICROSECONDS: a busy program that notices whenever it is kept from running for that long.
 * Every quarter of a second it prints: the time, the part of it lost, and the work done. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define WINDOW_NS 250000000

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) static int work(int depth, unsigned turn)
{
    char text[32];
    volatile int size = depth ? work(depth - 1, turn) : snprintf(text, sizeof text, "%u", turn);
    return size;
}

int main(int count, char **arguments)
{
    const long long least_ns = count > 1 ? 1000 * strtoll(arguments[1], NULL, 10) : 0;
    for (;;) {
        const long long start_ns = now_ns();
        long long last_ns = start_ns;
        long long lost_ns = 0;
        unsigned turns = 0;
        for (; last_ns - start_ns < WINDOW_NS; turns++) {
            work((int)(turns % 16), turns);
            long long ns = now_ns();
            lost_ns += ns - last_ns > least_ns ? ns - last_ns : 0;
            last_ns = ns;
        }
        printf("%lld %lld %u\n", last_ns - start_ns, lost_ns, turns);
        fflush(stdout);
    }
}
