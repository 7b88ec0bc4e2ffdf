/* phases MEGABYTES MILLISECONDS: alternates a read of that size with that much arithmetic, and
 * prints the CPU time of each. A short read is an error. With a negative time, it falls into step
 * with the kernel's tick after half a second, so that no later tick lands in a read. */
#include "spin.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

NOINLINE void read_phase(int fd, char *buffer, size_t size)
{
    if (read(fd, buffer, size) != (ssize_t)size)
        exit(1);
}

static long last_tick(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_nsec;
}

NOINLINE void arithmetic_phase(double seconds, int until_tick)
{
    SPIN(until_tick ? 0 : seconds < 0 ? -seconds : seconds);
    for (long tick = last_tick(); until_tick && last_tick() == tick;)
        continue;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    size_t size = strtoul(arguments[1], NULL, 10) << 20;
    double seconds = strtod(arguments[2], NULL) / 1000;
    char *buffer = malloc(size);
    int fd = open("/dev/zero", O_RDONLY);
    double reading = 0;
    double computing = 0;
    /* Where phases are shorter than a tick, each tick is a toss of a coin, so it takes more. */
    while (reading + computing < (seconds > 0 && seconds < 0.001 ? 8 : 3)) {
        double start = thread_seconds();
        read_phase(fd, buffer, size);
        double middle = thread_seconds();
        arithmetic_phase(seconds, seconds < 0 && reading + computing > 0.5);
        reading += middle - start;
        computing += thread_seconds() - middle;
    }
    printf("%f %f\n", reading, computing);
    free(buffer);
    return 0;
}
