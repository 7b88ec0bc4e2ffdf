/* Starts threads and processes in every way. Each works for 0.1 s in a function of its own. */
#include "modes.h"
#include "spin.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#define WORK(name, salt)            \
    NOINLINE static void name(void) \
    {                               \
        SPIN(0.1 + (salt) / 1e6);   \
    }

WORK(in_parent, 1)
WORK(in_fork, 2)
WORK(in_spawn, 3)
WORK(in_vfork_exec, 4)
WORK(in_system, 5)
WORK(after_exec, 6)
WORK(in_posix_thread, 7)
WORK(in_c11_thread, 8)
WORK(in_timer_thread, 9)
WORK(in_destructor, 10)
WORK(in_daemon, 11)

static sem_t done;
static pthread_key_t key;

static void destroy(void *unused)
{
    (void)unused;
    in_destructor();
    KEEP_FRAME();
}

static void *posix_thread(void *unused)
{
    in_posix_thread();
    prctl(PR_SET_NAME, "named late");
    pthread_setspecific(key, &key);
    return unused;
}

static int c11_thread(void *unused)
{
    in_c11_thread();
    return unused ? 0 : -5;
}

static void timer_thread(union sigval value)
{
    in_timer_thread();
    sem_post(value.sival_ptr);
}

static void threads(void)
{
    pthread_t posix;
    thrd_t c11;
    timer_t timer;
    int result;
    pthread_key_create(&key, destroy);
    pthread_create(&posix, NULL, posix_thread, NULL);
    pthread_join(posix, NULL);
    thrd_create(&c11, c11_thread, NULL);
    thrd_join(c11, &result);
    printf("%d\n", result);
    sem_init(&done, 0, 0);
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_THREAD,
                                    .sigev_notify_function = timer_thread,
                                    .sigev_value.sival_ptr = &done},
                 &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    sem_wait(&done);
    in_parent();
    KEEP_FRAME();
}

NOINLINE static void *brief(void *unused)
{
    SPIN(0.001);
    return unused;
}

static void short_threads(void)
{
    for (int i = 0; i < 2000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, brief, NULL);
        pthread_join(thread, NULL);
    }
}

static void processes(void)
{
    char *self = program_arguments[0];
    char command[4096];
    pid_t child;
    in_parent();
    if (chdir("/") != 0)
        exit(1);
    if (fork() == 0) {
        in_fork();
        exit(3);
    }
    posix_spawn(&child, self, NULL, NULL, (char *[]){self, "in_spawn", NULL}, environ);
    if (vfork() == 0) {
        execl(self, self, "in_vfork_exec", NULL);
        _exit(1);
    }
    snprintf(command, sizeof command, "%s in_system", self);
    if (system(command) != 0)
        exit(1);
    while (wait(NULL) > 0)
        continue;
    execlp(self, self, "after_exec", NULL);
}

/* The child outlives its parent, until the file "stop" appears. */
static void daemonise(void)
{
    if (fork() != 0)
        _exit(0);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    for (int i = 0; i < 3000 && access("stop", F_OK) != 0; i++)
        usleep(10000);
    in_daemon();
    KEEP_FRAME();
}

int main(int count, char **arguments)
{
    static const struct mode modes[] = {MODE(threads),   MODE(short_threads), MODE(processes),
                                        MODE(daemonise), MODE(in_spawn),      MODE(in_vfork_exec),
                                        MODE(in_system), MODE(after_exec),    {0}};
    (void)count;
    return run_mode(modes, arguments);
}
