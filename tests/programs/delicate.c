/* Programs that count on things which a profiler inside them could upset. */
#include "modes.h"
#include "spin.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <liburing.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static long number_given(void)
{
    return strtol(program_arguments[2], NULL, 10);
}

static NOINLINE void busy(long millions)
{
    for (long i = 0; i < millions * 1000000; i++)
        __asm__ volatile("" : : "r"(i));
}

static void churn(void)
{
    void *volatile block = malloc(64);
    free(block);
}

static void *work_for_ever(void *unused)
{
    for (;;) {
        busy(1);
        for (int i = 0; i < 100; i++)
            churn();
    }
    return unused;
}

static void reopens_its_input(void)
{
    pthread_t thread;
    int kept = open("/dev/null", O_RDONLY);
    long wrong = 0;
    pthread_create(&thread, NULL, work_for_ever, NULL);
    for (long round = number_given(); round--;) {
        close(0);
        wrong += open("/dev/null", O_RDONLY) != 0;
        close(0);
        wrong += dup2(kept, 0) != 0 || fcntl(0, F_GETFD) < 0;
    }
    printf("%ld wrong\n", wrong);
}

static void pause_briefly(void)
{
    for (int i = 0; i < 20000; i++)
        __asm__ volatile("" : : "r"(i));
}

static void waits_on_a_ring(void)
{
    struct io_uring ring;
    struct __kernel_timespec soon = {.tv_nsec = 20000};
    struct io_uring_getevents_arg wait = {.ts = (uintptr_t)&soon};
    struct io_uring_cqe *done;
    int early[3] = {0};
    if (io_uring_queue_init(8, &ring, 0) != 0)
        exit(77);
    busy(100);
    for (long round = number_given(); round--;) {
        pause_briefly();
        early[0] +=
            syscall(SYS_io_uring_enter, ring.ring_fd, 0, 1,
                    IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &wait, sizeof wait) == 0 ||
            errno != ETIME;
        early[1] += io_uring_wait_cqe_timeout(&ring, &done, &soon) != -ETIME;
        io_uring_prep_timeout(io_uring_get_sqe(&ring), &soon, 0, 0);
        early[2] += io_uring_submit_and_wait(&ring, 1) != 1 || !io_uring_cq_ready(&ring);
        io_uring_wait_cqe(&ring, &done);
        io_uring_cqe_seen(&ring, done);
    }
    printf("early: %d %d %d\n", early[0], early[1], early[2]);
}

static void do_nothing(int number)
{
    (void)number;
}

/* A sample must not make a wait go on that the program's own signal has ended. */
static void is_woken_by_its_timer(void)
{
    struct io_uring ring;
    struct io_uring_cqe *done;
    int woken = 0;
    if (io_uring_queue_init(8, &ring, 0) != 0)
        exit(77);
    busy(100);
    sigaction(SIGRTMAX, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGRTMAX}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 100000}, {0, 100000}}, NULL);
    for (long round = number_given(); round--;) {
        pause_briefly();
        woken += io_uring_wait_cqe(&ring, &done) == -EINTR;
        woken += poll(NULL, 0, -1) < 0;
    }
    printf("%d woken\n", woken);
}

static void forbids_the_counter(void)
{
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    busy(300);
    churn();
    puts("done");
}

static volatile sig_atomic_t is_child;
static volatile sig_atomic_t forks;
static volatile sig_atomic_t failures;

/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): the check does not know these as safe */
static void fork_and_return(int number)
{
    (void)number;
    int status;
    pid_t child = forks++ % 2 ? fork() : _Fork();
    is_child = child == 0;
    failures += child && (waitpid(child, &status, 0) != child || status);
    if (child)
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 300}}, NULL);
}
/* NOLINTEND(bugprone-signal-handler,cert-sig30-c) */

/* Under --heap, most of its time is spent in the agent. */
static void forks_in_a_handler(void)
{
    busy(100);
    signal(SIGALRM, fork_and_return);
    raise(SIGALRM);
    while (!is_child && forks < number_given())
        churn();
    for (int i = 0; is_child && i < 1000; i++)
        churn();
    if (is_child)
        _exit(0);
    signal(SIGALRM, SIG_IGN);
    printf("%d children failed\n", failures);
}

static void count_input(int number)
{
    (void)number;
    failures++;
}

static void fills_the_signal_queue(void)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGRTMIN);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    if (number_given())
        signal(SIGIO, count_input);
    busy(100);
    while (sigqueue(getpid(), SIGRTMIN, (union sigval){0}) == 0)
        continue;
    busy(200);
    printf("%d times SIGIO\n", failures);
}

static void *work_and_stay(void *barrier)
{
    busy(100);
    pthread_barrier_wait(barrier);
    pause();
    return NULL;
}

static void start_small_threads(void)
{
    static pthread_barrier_t barrier;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 64 << 10);
    pthread_barrier_init(&barrier, NULL, 9);
    for (int i = 0; i < 8; i++)
        if (pthread_create(&thread, &attributes, work_and_stay, &barrier) != 0)
            exit(3);
    pthread_barrier_wait(&barrier);
}

/* The kernel refuses to drop a locked page. */
static void say_whether_locked(void)
{
    static _Alignas(4096) char page[4096];
    char *block = malloc(2 << 20);
    printf("locked: %d, allocated: %d\n", madvise(page, sizeof page, MADV_DONTNEED) != 0, !!block);
    free(block);
}

static void locks_after_its_threads(void)
{
    start_small_threads();
    printf("%d\n", mlockall(MCL_CURRENT | MCL_FUTURE));
    say_whether_locked();
}

static void locks_before_its_threads(void)
{
    printf("%ld\n", syscall(SYS_mlockall, MCL_CURRENT | MCL_FUTURE));
    start_small_threads();
    say_whether_locked();
}

static void locks_too_much(void)
{
    void *volatile block = malloc(32 << 20);
    int result = mlockall(MCL_CURRENT);
    printf("%d %d\n", result, errno);
    busy(200);
    say_whether_locked();
    free(block);
}

/* Eight threads' worth of the agent's address space would not fit. */
static void fills_its_address_space(void)
{
    start_small_threads();
    void *volatile block = malloc((size_t)number_given() << 20);
    printf("allocated: %d\n", block != NULL);
    free(block);
}

/* To the agent, that is what a full copy-on-write file system looks like. */
static void cuts_its_journal(void)
{
    glob_t found = {0};
    char pattern[4096];
    sigset_t all;
    busy(200);
    snprintf(pattern, sizeof pattern, "%s/*.%d.*", getenv("STACKFALL_OUTPUT"), getpid());
    if (glob(pattern, 0, NULL, &found) == 0 && truncate(found.gl_pathv[0], number_given()) != 0)
        exit(3);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    busy(200);
    puts("done");
}

static void reads_much_at_once(void)
{
    const ssize_t size = 8 << 20;
    char *buffer = malloc(size);
    int fd = open("/dev/urandom", O_RDONLY);
    int cut = 0;
    for (int i = 0; i < 20; i++)
        cut += read(fd, buffer, size) != size;
    free(buffer);
    busy(200);
    printf("%d cut\n", cut);
}

int main(int count, char **arguments)
{
    (void)count;
    return run_mode((struct mode[]){MODE(reopens_its_input),
                                    MODE(waits_on_a_ring),
                                    MODE(is_woken_by_its_timer),
                                    MODE(forbids_the_counter),
                                    MODE(forks_in_a_handler),
                                    MODE(fills_the_signal_queue),
                                    MODE(locks_after_its_threads),
                                    MODE(locks_before_its_threads),
                                    MODE(locks_too_much),
                                    MODE(fills_its_address_space),
                                    MODE(cuts_its_journal),
                                    MODE(reads_much_at_once),
                                    {0}},
                    arguments);
}
