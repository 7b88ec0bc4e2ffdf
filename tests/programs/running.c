/* Programs to attach to. Each works for as many seconds of CPU time as its second argument says, or
 * until it is killed. */
#include "modes.h"
#include "spin.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

static int has_time(void)
{
    return !program_arguments[2] || thread_seconds() < strtod(program_arguments[2], NULL);
}

/* One loop for all callers, so that a turn costs each of them the same. */
NOINLINE void work(long turns)
{
    for (volatile long turn = 0; turn < turns; turn++)
        continue;
}

NOINLINE void seventy(long unit)
{
    work(7 * unit);
    KEEP_FRAME();
}

NOINLINE void thirty(long unit)
{
    work(3 * unit);
    KEEP_FRAME();
}

/* The length of a round varies, so that it cannot keep step with a sampler. */
NOINLINE void split(void)
{
    for (unsigned seed = 1; has_time();) {
        long unit = 20000 + rand_r(&seed) % 20000;
        seventy(unit);
        thirty(unit);
    }
    KEEP_FRAME();
}

/* These two go through the same function, at the same depth. Only the kernel tells them apart. */
NOINLINE void reads_zeros(int fd)
{
    static char block[32768];
    syscall(SYS_read, fd, block, sizeof block);
    KEEP_FRAME();
}

NOINLINE void asks_name(void)
{
    static struct utsname name;
    syscall(SYS_uname, &name);
    KEEP_FRAME();
}

NOINLINE void calls(void)
{
    int fd = open("/dev/zero", O_RDONLY);
    while (has_time()) {
        for (int i = 0; i < 1000; i++) {
            reads_zeros(fd);
            asks_name();
        }
    }
}

static void *sleeper(void *unused)
{
    struct epoll_event event;
    pthread_setname_np(pthread_self(), "sleeper");
    epoll_wait(epoll_create1(0), &event, 1, -1);
    puts("the sleeper was woken");
    return unused;
}

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static void *sorter(void *unused)
{
    pthread_setname_np(pthread_self(), "sorter");
    for (unsigned seed = 1; has_time();) {
        int numbers[2000];
        for (int i = 0; i < 2000; i++)
            numbers[i] = rand_r(&seed) % 10000;
        qsort(numbers, 2000, sizeof *numbers, compare);
    }
    return unused;
}

static void *formatter(void *unused)
{
    char text[64];
    pthread_setname_np(pthread_self(), "formatter");
    while (has_time())
        for (int i = 0; i < 2000; i++)
            snprintf(text, sizeof text, "%d %.3f", i, i / 7.0);
    return unused;
}

NOINLINE void threads(void)
{
    void *(*const functions[])(void *) = {sleeper, sorter, formatter};
    pthread_t all[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&all[i], NULL, functions[i], NULL);
    pthread_join(all[1], NULL);
    pthread_join(all[2], NULL);
}

/* Each child lives for a millisecond or so. */
NOINLINE void brief(void)
{
    for (long left = (long)(1000 * strtod(program_arguments[2], NULL)); left > 0; left--) {
        if (fork() == 0) {
            SPIN(0.0005);
            _exit(0);
        }
        wait(NULL);
    }
}

/* Each child only waits for one of its own, as a shell does under make. */
NOINLINE void tree(void)
{
    for (int i = 0; i < 8; i++) {
        if (fork() == 0) {
            if (fork() == 0)
                SPIN(0.15);
            wait(NULL);
            _exit(0);
        }
        wait(NULL);
    }
}

/* Its frames are 1 KB each. */
NOINLINE void descend(int levels)
{
    volatile char padding[1000];
    padding[0] = 0;
    if (levels)
        descend(levels - 1);
    else
        split();
    padding[1] = padding[0];
}

NOINLINE void deep(void)
{
    descend(300);
}

/* A millisecond of work in every ten. */
NOINLINE void bursts(void)
{
    for (unsigned seed = 1; has_time(); usleep(5000 + rand_r(&seed) % 8000))
        SPIN(0.001);
}

static void *late_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "late");
    SPIN(0.3);
    return unused;
}

NOINLINE void late_child(void)
{
    SPIN(0.3);
    _exit(0);
}

/* After a line of input, it starts a thread and a child, and then becomes its other arguments. */
NOINLINE void late(void)
{
    pthread_t thread;
    getchar();
    pthread_create(&thread, NULL, late_thread, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0)
        late_child();
    wait(NULL);
    execv(program_arguments[2], program_arguments + 2);
}

/* Two threads take turns, and are forever going to sleep. */
static void *answer(void *pipes)
{
    char byte;
    while (read(((int *)pipes)[0], &byte, 1) == 1 && write(((int *)pipes)[3], &byte, 1) == 1)
        work(2000);
    return NULL;
}

NOINLINE void ping_pong(void)
{
    int pipes[4];
    pthread_t thread;
    char byte = 0;
    if (pipe(pipes) == 0 && pipe(pipes + 2) == 0 &&
        pthread_create(&thread, NULL, answer, pipes) == 0)
        while (has_time() && write(pipes[1], &byte, 1) == 1 && read(pipes[2], &byte, 1) == 1)
            work(2000);
}

/* Wakes ten times a second, for a little work. */
NOINLINE void daemon_like(void)
{
    for (;; usleep(100000))
        work(30000);
}

int main(int count, char **arguments)
{
    static const struct mode modes[] = {
        MODE(split), MODE(calls), MODE(threads),     MODE(brief),     MODE(deep), MODE(bursts),
        MODE(late),  MODE(tree),  MODE(daemon_like), MODE(ping_pong), {0}};
    (void)count;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    return run_mode(modes, arguments);
}
