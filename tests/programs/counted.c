/* counted FILE ROUNDS: each thread makes blocks and marks. In FILE, which is
 * mapped, it counts those that it has completed. */
#include <stackfall.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define THREADS 3

struct counters {
    volatile uint64_t blocks;
    volatile uint64_t marks;
};

static struct counters *counters;
static long rounds;
static void *volatile last_block;

static void *count(void *own)
{
    struct counters *counter = own;
    for (long round = 0; round < rounds; round++) {
        void *block = last_block = malloc(1);
        counter->blocks++;
        stackfall_mark("counted");
        counter->marks++;
        free(block);
    }
    return NULL;
}

int main(int number, char **arguments)
{
    if (number != 3)
        return 2;
    rounds = strtol(arguments[2], NULL, 10);
    counters = mmap(NULL, THREADS * sizeof *counters, PROT_READ | PROT_WRITE, MAP_SHARED,
                    open(arguments[1], O_RDWR), 0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (counters == MAP_FAILED || pthread_create(&threads[i], NULL, count, counters + i) != 0)
            return 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
