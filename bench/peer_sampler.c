/* Preloaded, samples a program with glibc's backtrace(), or with libunwind if PEER_LIBUNWIND is
 * defined. At the end it prints how many stacks reached main, and how many there were. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#ifdef PEER_LIBUNWIND
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#define WALK unw_backtrace
#else
#include <execinfo.h>
#define WALK backtrace
#endif

#define MOST_FRAMES 512
#define CALLER_SIZE 64

typedef int main_function(int count, char **arguments, char **environment);
typedef int start_function(main_function *main, int count, char **arguments, void *init, void *fini,
                           void *loader_fini, void *stack_end);
start_function __libc_start_main;

static main_function *program_main;
static volatile int reached;
static volatile int samples;
static FILE *result;

static int call_main(int count, char **arguments, char **environment)
{
    volatile int status = program_main(count, arguments, environment);
    return status;
}

static void on_tick(int number)
{
    void *frames[MOST_FRAMES];
    int depth = WALK(frames, MOST_FRAMES);
    (void)number;
    samples++;
    /* The first frame is this function's. */
    for (int i = 1; i < depth; i++)
        reached += (unsigned long)frames[i] - (unsigned long)call_main < CALLER_SIZE;
}

static __attribute__((destructor)) void print_counts(void)
{
    fprintf(result, "%d %d\n", reached, samples);
    fflush(result);
}

int __libc_start_main(main_function *main, int count, char **arguments, void *init, void *fini,
                      void *loader_fini, void *stack_end)
{
    void *first[1];
    WALK(first, 1); /* which loads what it needs */
    result = fopen("peer.counts", "we");
    program_main = main;
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 4000}, {0, 4000}}, NULL);
    start_function *start = dlsym(RTLD_NEXT, "__libc_start_main");
    return start(call_main, count, arguments, init, fini, loader_fini, stack_end);
}
