/* Work that the kernel's tick gives a wrong idea of. */
#include "modes.h"
#include "spin.h"

#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int64_t ns_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static NOINLINE void step(int64_t until_ns)
{
    while (ns_on(CLOCK_MONOTONIC) < until_ns)
        for (volatile int i = 0; i < 2000; i++)
            continue;
}

/* The coarse clock moves at each tick. */
static void between_ticks(void)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    int64_t before = ns_on(CLOCK_MONOTONIC_COARSE);
    struct timespec pause = {.tv_nsec = 20000};
    while (ns_on(CLOCK_MONOTONIC_COARSE) == before)
        nanosleep(&pause, NULL);
    int64_t due = ns_on(CLOCK_MONOTONIC) + tick.tv_nsec / 8;
    for (int64_t end = due + 1500000000; due < end; due += tick.tv_nsec) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){due / 1000000000, due % 1000000000}, NULL);
        step(due + tick.tv_nsec / 3);
    }
    printf("%f\n", thread_seconds());
}

static NOINLINE void reads_its_clock(void)
{
    for (double end = thread_seconds() + 0.06; thread_seconds() < end;)
        for (volatile int i = 0; i < 10000; i++)
            continue;
}

static NOINLINE void computes(void)
{
    SPIN(0.02);
}

static void *keeps_busy(void *done)
{
    while (!*(volatile int *)done)
        continue;
    return NULL;
}

/* Prints the true seconds in each of two functions, which share a CPU with a busy loop. */
static void compete(void)
{
    double reading = 0, computing = 0;
    volatile int done = 0;
    pthread_t other;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_create(&other, NULL, keeps_busy, (void *)&done);
    for (int i = 0; i < 20; i++) {
        double start = thread_seconds();
        reads_its_clock();
        double middle = thread_seconds();
        computes();
        reading += middle - start;
        computing += thread_seconds() - middle;
    }
    done = 1;
    pthread_join(other, NULL);
    printf("%f %f\n", reading, computing);
}

static void forks(void)
{
    size_t size = 256 << 20;
    volatile char *memory = malloc(size);
    for (size_t i = 0; i < size; i += 4096)
        memory[i] = 1;
    for (double end = thread_seconds() + 0.5; thread_seconds() < end; wait(NULL))
        if (fork() == 0)
            _exit(0);
    free((void *)memory);
}

static NOINLINE void worker(void)
{
    SPIN(0.2);
}

static void forks_without_rights(void)
{
    if (setgid(65534) || setuid(65534))
        exit(2);
    for (int generation = 0; generation < 2; generation++)
        if (fork() > 0)
            break;
    worker();
    wait(NULL);
}

int main(int count, char **arguments)
{
    (void)count;
    return run_mode(
        (struct mode[]){
            MODE(between_ticks), MODE(compete), MODE(forks), MODE(forks_without_rights), {0}},
        arguments);
}
