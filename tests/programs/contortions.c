/* Does what a profiler may not expect, and prints what came of it. The output must be the same
 * with and without one. Every mode also works, in busy(), and must be sampled there. */
#include "modes.h"
#include "spin.h"

#include <stackfall.h>

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#define NOBODY 65534
#define SMALL_STACK 16384
#define THREADS 10000

NOINLINE static void allocate(int blocks)
{
    for (int i = 0; i < blocks; i++) {
        void *volatile block = malloc(24);
        free(block);
    }
}

NOINLINE static void busy(void)
{
    SPIN(0.3);
    allocate(20000);
}

static void drops_privileges(void)
{
    if (geteuid() == 0)
        printf("%d %d\n", setgid(NOBODY), setuid(NOBODY));
    printf("%d\n", open("/", O_RDONLY));
    busy();
}

static void changes_root(void)
{
    printf("%d\n", chroot("."));
    busy();
}

static void clears_its_environment(void)
{
    clearenv();
    busy();
    printf("%d\n", environ == NULL);
}

static volatile int is_done;

static void *write_to_closed_streams(void *successes)
{
    for (int fd = 0; !is_done; fd = (fd + 1) % 3)
        *(int *)successes += write(fd, "xxxxxxxx", 8) >= 0;
    return NULL;
}

static void closes_its_standard_streams(void)
{
    int out = dup(STDOUT_FILENO);
    int successes = 0;
    pthread_t thread;
    for (int fd = 0; fd < 3; fd++)
        close(fd);
    pthread_create(&thread, NULL, write_to_closed_streams, &successes);
    busy();
    is_done = 1;
    pthread_join(thread, NULL);
    dprintf(out, "%d\n", successes);
}

static ucontext_t scheduler;
static ucontext_t coroutine;

static void run_coroutine(void)
{
    busy();
    for (int i = 0; i < 1000; i++) {
        allocate(1);
        swapcontext(&coroutine, &scheduler);
    }
    is_done = 1;
}

/* The stack is the upper end of an array in this frame. The rest must stay as it is. */
static void switches_stacks(void)
{
    unsigned char memory[65536];
    const size_t guard = sizeof memory - 4096;
    int switches = 0;
    allocate(1);
    SPIN(0.001);
    memset(memory, 0xa5, sizeof memory);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = memory + guard, .ss_size = sizeof memory - guard};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, run_coroutine, 0);
    for (; !is_done; switches++)
        swapcontext(&scheduler, &coroutine);
    size_t intact = 0;
    while (intact < guard && memory[intact] == 0xa5)
        intact++;
    printf("%d %zu\n", switches, intact);
}

static void *count_itself(void *count)
{
    allocate(1);
    __atomic_add_fetch((int *)count, 1, __ATOMIC_RELAXED);
    return NULL;
}

static pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

static void *wait_at_gate(void *count)
{
    pthread_rwlock_rdlock(&gate);
    pthread_rwlock_unlock(&gate);
    return count_itself(count);
}

static void start_threads(int at_a_time)
{
    static pthread_t threads[THREADS];
    pthread_attr_t attributes;
    int count = 0;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK);
    for (int round = 0; round < THREADS / at_a_time; round++) {
        int started = 0;
        pthread_rwlock_wrlock(&gate);
        while (started < at_a_time &&
               pthread_create(&threads[started], &attributes, wait_at_gate, &count) == 0)
            started++;
        pthread_rwlock_unlock(&gate);
        while (started)
            pthread_join(threads[--started], NULL);
    }
    printf("%d\n", count);
    busy();
}

static void starts_many_threads(void)
{
    start_threads(10);
}

static void keeps_many_threads(void)
{
    start_threads(THREADS);
}

static sigjmp_buf escape;

static void jump_out(int number)
{
    siglongjmp(escape, number);
}

/* Most of the jumps leave the profiler in the middle of a mark. */
static void jumps_out_of_handlers(void)
{
    static volatile int jumps;
    signal(SIGALRM, jump_out);
    if (sigsetjmp(escape, 1))
        jumps++;
    if (jumps < 200)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 100}}, NULL);
    while (jumps < 200)
        stackfall_mark("spinning");
    SPIN(0.12);
    busy();
    printf("%d\n", jumps);
}

static volatile int alarms;

static void count_alarm(int number)
{
    alarms += number == SIGALRM;
}

/* Each wait ends with one run of the handler. */
static void waits_under_a_mask(void)
{
    sigset_t none, blocked;
    sigemptyset(&none);
    sigfillset(&blocked);
    signal(SIGALRM, count_alarm);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    int poller = epoll_create1(0);
    int missed = 0;
    for (int round = 0; round < 2000; round++) {
        int before = alarms;
        SPIN(0.0003);
        ualarm(200, 0);
        if (round % 4 == 0)
            sigsuspend(&none);
        else if (round % 4 == 1)
            ppoll(NULL, 0, NULL, &none);
        else if (round % 4 == 2)
            pselect(0, NULL, NULL, NULL, NULL, &none);
        else
            epoll_pwait(poller, &(struct epoll_event){0}, 1, -1, &none);
        missed += alarms != before + 1;
    }
    busy();
    printf("%d\n", missed);
}

int main(int count, char **arguments)
{
    static const struct mode modes[] = {
        MODE(drops_privileges),       MODE(changes_root),
        MODE(clears_its_environment), MODE(closes_its_standard_streams),
        MODE(switches_stacks),        MODE(starts_many_threads),
        MODE(keeps_many_threads),     MODE(jumps_out_of_handlers),
        MODE(waits_under_a_mask),     {0}};
    (void)count;
    return run_mode(modes, arguments);
}
