/* Forks, takes signals, waits and starts threads until its input ends, and prints whatever does not
 * go as it must. With the argument "exec", a thread also keeps replacing the program. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIGNALS_IN_ROUND 50

static volatile sig_atomic_t taken;
static volatile sig_atomic_t sum;
static char **own_arguments;

static void expect(int condition, const char *what)
{
    if (!condition)
        dprintf(STDOUT_FILENO, "wrong: %s (errno %d)\n", what, errno);
}

static void work(int turns)
{
    for (volatile int turn = 0; turn < turns; turn++)
        continue;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    taken++;
    sum += info->si_value.sival_int;
}

/* Queued signals never merge, so each must come once, with its value. */
static void take_signals_from_child(int round)
{
    taken = sum = 0;
    pid_t parent = getpid();
    pid_t child = fork();
    for (int i = 1; !child; i++) {
        work(20000);
        sigqueue(parent, SIGRTMIN, (union sigval){.sival_int = i});
        if (i == SIGNALS_IN_ROUND)
            _exit(round % 100);
    }
    int status;
    while (waitpid(child, &status, WNOHANG | WUNTRACED) == 0)
        work(1000);
    expect(WIFEXITED(status) && WEXITSTATUS(status) == round % 100, "the child's status");
    expect(taken == SIGNALS_IN_ROUND && sum == taken * (taken + 1) / 2, "the child's signals");
}

static void take_own_signals(void)
{
    taken = 0;
    for (int i = 0; i < 2000; i++)
        sigqueue(getpid(), SIGRTMIN, (union sigval){0});
    expect(taken == 2000, "its own signals");
}

static void wait_briefly(int epoll)
{
    struct epoll_event event;
    for (int i = 0; i < 5; i++) {
        work(50000);
        expect(epoll_wait(epoll, &event, 1, 1) == 0, "epoll_wait");
        work(50000);
        expect(usleep(100) == 0, "usleep");
    }
}

static void *work_in_thread(void *unused)
{
    work(1000000);
    return unused;
}

static void *work_forever(void *unused)
{
    for (;;)
        work(1000);
    return unused;
}

static void *replace_program(void *unused)
{
    work(10000000);
    execv(own_arguments[0], own_arguments);
    expect(0, "exec");
    return unused;
}

int main(int count, char **arguments)
{
    own_arguments = arguments;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    sigaction(SIGRTMIN,
              &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
    /* A traced thread is woken even by a signal that it ignores. */
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    for (int round = 0; poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0; round++) {
        pthread_t thread;
        if (count > 1) {
            pthread_create(&thread, NULL, work_forever, NULL);
            pthread_create(&thread, NULL, replace_program, NULL);
            work_forever(NULL);
        }
        take_signals_from_child(round);
        take_own_signals();
        wait_briefly(epoll);
        pthread_create(&thread, NULL, work_in_thread, NULL);
        pthread_join(thread, NULL);
    }
    puts("done");
    return 0;
}
