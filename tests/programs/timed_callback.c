/* Works in the thread of a timer, and exits with 0 if every call succeeded. */
#include "spin.h"

#include <semaphore.h>
#include <signal.h>
#include <string.h>

static sem_t finished;

NOINLINE static void on_time(union sigval unused)
{
    (void)unused;
    SPIN(0.1);
    sem_post(&finished);
}

int main(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_time};
    memset(&timer, 0xff, sizeof timer);
    return sem_init(&finished, 0, 0) || timer_create(CLOCK_MONOTONIC, &event, &timer) ||
           timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL) ||
           sem_wait(&finished) || timer_delete(timer);
}
