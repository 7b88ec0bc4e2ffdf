/* Three threads work, each on its own lines, until the program sends itself SIGKILL. An argument
 * names another signal, or with 0 has it print its peak resident memory in KB. With -1 it goes on
 * until it is killed. */
#include "spin.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right; /* the comparison */
}

NOINLINE static void sort_numbers(void)
{
    int numbers[500];
    for (int i = 0; i < 500; i++)
        numbers[i] = i * 7919 % 1009;
    qsort(numbers, 500, sizeof *numbers, compare); /* the sorting call */
}

NOINLINE static void format_numbers(void)
{
    char text[64];
    for (int i = 0; i < 200; i++)
        snprintf(text, sizeof text, "%d %f", i, i / 7.0); /* the formatting call */
}

static void *sorter(void *unused)
{
    while (!unused)
        sort_numbers(); /* the sorter's loop */
    return unused;
}

static void *formatter(void *unused)
{
    while (!unused)
        format_numbers(); /* the formatter's loop */
    return unused;
}

static void print_peak(void)
{
    char line[128];
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            printf("%ld\n", strtol(line + 6, NULL, 10));
}

/* By the clock that counts ticks in user mode, which is all that the agent samples on MIPS. */
static inline __attribute__((always_inline)) double user_seconds(void)
{
    return seconds_by((clockid_t)(~0U << 3 | 5));
}

int main(int count, char **arguments)
{
    double start = user_seconds();
    int number = count > 1 ? (int)strtol(arguments[1], NULL, 10) : SIGKILL;
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, sorter, NULL);
    pthread_create(&threads[1], NULL, formatter, NULL);
    while (user_seconds() - start < (count > 1 && number ? 0.02 : 0.7))
        SPIN(0.005); /* the main thread's work */
    if (number < 0)
        pthread_join(threads[0], NULL);
    if (number > 0)
        kill(getpid(), number);
    print_peak();
    return 0;
}
