/* Looks for any trace of a profiler, and prints what it sees. The output must be the same with
 * and without one. Every mode also works, in busy(), and must be sampled there. */
#include "modes.h"
#include "spin.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int received[NSIG];

NOINLINE static void busy(void)
{
    SPIN(0.15);
}

static void count_signal(int number)
{
    received[number]++;
}

static void print_state(void)
{
    sigset_t mask;
    sigset_t pending;
    stack_t stack;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigpending(&pending);
    sigaltstack(NULL, &stack);
    printf("stack %d %zu\n", stack.ss_flags, stack.ss_size);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        int result = sigaction(number, NULL, &action);
        int kind = action.sa_handler == SIG_DFL        ? 'd'
                   : action.sa_handler == SIG_IGN      ? 'i'
                   : action.sa_handler == count_signal ? 'h'
                                                       : '?';
        printf("%d: %d %c %x %lx blocked %d pending %d received %d\n", number, result, kind,
               action.sa_flags, action.sa_mask.__val[0], sigismember(&mask, number),
               sigismember(&pending, number), received[number]);
    }
}

static sigset_t block_everything(void)
{
    sigset_t all;
    memset(&all, 0xff, sizeof all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    return all;
}

static void untouched(void)
{
    busy();
    print_state();
    printf("dlerror %d, real-time signals %d to %d\n", dlerror() != NULL, SIGRTMIN, SIGRTMAX);
}

static void handlers(void)
{
    for (int number = 1; number < NSIG; number++)
        printf("%d\n", signal(number, count_signal) == SIG_DFL);
    busy();
    print_state();
    for (int number = 1; number < NSIG; number++)
        if (sysv_signal(number, count_signal) == count_signal)
            raise(number);
    print_state();
    for (int number = 1; number < NSIG; number++)
        printf("%d\n", signal(number, SIG_IGN) == SIG_DFL);
    busy();
    print_state();
}

static void waits(void)
{
    sigset_t all = block_everything();
    struct signalfd_siginfo info;
    int fd = signalfd(-1, &all, SFD_NONBLOCK);
    for (int round = 0; round < 2; round++) {
        busy();
        printf("%zd\n", read(fd, &info, sizeof info));
        printf("%d\n", sigtimedwait(&all, NULL, &(struct timespec){0, 1000000}));
    }
    raise(SIGPROF);
    printf("%d\n", sigtimedwait(&all, NULL, &(struct timespec){0}));
    print_state();
}

static void unblock_and_print(void)
{
    sigset_t none;
    print_state();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    puts("alive");
}

static void exec_without_profiler(void)
{
    execle(program_arguments[0], "observer", "unblock_and_print", NULL, (char *[]){NULL});
}

static void exec_blocked(void)
{
    signal(SIGTERM, SIG_IGN);
    signal(SIGSEGV, count_signal);
    block_everything();
    execl("/no/such/program", "none", NULL);
    printf("%d\n", errno);
    execl((const char *)8, "none", NULL);
    printf("%d\n", errno);
    busy();
    exec_without_profiler();
}

/* The C library would not allow this mask. */
static void exec_blocked_by_system_call(void)
{
    unsigned long all = ~0UL;
    busy();
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    SPIN(0.05);
    exec_without_profiler();
}

static void own_profiler(void)
{
    signal(SIGPROF, count_signal);
    /* The timer follows this clock, which counts whole ticks, and may miss some on a busy CPU. */
    const clockid_t ticks_of_process = -8;
    double began = seconds_by(ticks_of_process);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    busy();
    int due = (int)((seconds_by(ticks_of_process) - began) / 0.01);
    printf("%d\n", due > 0 && received[SIGPROF] >= due * 2 / 3 && received[SIGPROF] <= due + 2);
}

static void sleeps(void)
{
    int interrupted = 0;
    busy();
    for (int i = 0; i < 300; i++) {
        SPIN(0.0005);
        interrupted += nanosleep(&(struct timespec){0, 200000}, NULL) != 0;
        interrupted += poll(NULL, 0, 1) != 0;
    }
    printf("%d interrupted\n", interrupted);
}

static void keeps_errno(void)
{
    printf("%d\n", errno);
    errno = EDOM;
    busy();
    printf("%d\n", errno);
}

static void descriptors(void)
{
    busy();
    DIR *directory = opendir("/proc/self/fd");
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        puts(entry->d_name);
    if (directory)
        closedir(directory);
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    printf("%d\n", chdir("/"));
    busy();
}

static void clean_up(void *unused)
{
    (void)unused;
    puts("cleaned up");
}

static void *wait_to_be_cancelled(void *spinning)
{
    pthread_cleanup_push(clean_up, NULL);
    pthread_setcanceltype(spinning ? PTHREAD_CANCEL_ASYNCHRONOUS : PTHREAD_CANCEL_DEFERRED, NULL);
    while (spinning)
        KEEP_FRAME();
    pause();
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancels(void)
{
    for (int i = 0; i < 4; i++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, NULL, wait_to_be_cancelled, i % 2 ? &thread : NULL);
        usleep(20000);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        printf("%d\n", result == PTHREAD_CANCELED);
    }
    busy();
}

static void *use_small_stack(void *unused)
{
    volatile char most_of_it[6000];
    most_of_it[0] = 1;
    busy();
    return most_of_it[0] ? unused : NULL;
}

static void small_stack(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 16384);
    printf("%d\n", pthread_create(&thread, &attributes, use_small_stack, NULL));
    pthread_join(thread, NULL);
}

static void spin_in_handler(int number)
{
    volatile char some[2048];
    some[0] = (char)number;
    SPIN(0.05);
    received[(int)some[0]]++;
}

static void small_signal_stacks(void)
{
    char *guarded = mmap(NULL, 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guarded, 4096, PROT_NONE);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = spin_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    printf("%d\n", sigaltstack(&(stack_t){.ss_sp = guarded + 4096, .ss_size = 2048}, NULL));
    busy();
    print_state();
    sigaltstack(&(stack_t){.ss_sp = guarded + 4096, .ss_size = 8192}, NULL);
    raise(SIGUSR1);
    print_state();
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    busy();
    print_state();
}

static sigjmp_buf recovery;

static void recover(int number)
{
    siglongjmp(recovery, number);
}

static void recovers_from_faults(void)
{
    signal(SIGSEGV, recover);
    while (received[SIGSEGV] < 20000) {
        if (sigsetjmp(recovery, 1))
            received[SIGSEGV]++;
        else
            *(volatile int *)(long)(8 + received[0]) = 0;
    }
    busy();
    printf("%d\n", received[SIGSEGV]);
}

/* A vfork child shares memory with its parent, but not its dispositions. */
static void vfork_child_resets(void)
{
    signal(SIGSEGV, count_signal);
    if (vfork() == 0) {
        signal(SIGSEGV, SIG_DFL);
        _exit(0);
    }
    wait(NULL);
    raise(SIGSEGV);
    busy();
    print_state();
}

static void kills_new_children(void)
{
    int terminated = 0;
    for (int i = 0; i < 300; i++) {
        int status;
        pid_t child = fork();
        if (child == 0)
            for (;;)
                pause();
        usleep((useconds_t)i);
        kill(child, SIGTERM);
        waitpid(child, &status, 0);
        terminated += WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM;
    }
    busy();
    printf("%d\n", terminated);
}

static void *cancel_self(void *unused)
{
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    pthread_cancel(pthread_self());
    return unused;
}

static void cancels_itself(void)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, cancel_self, NULL);
    pthread_join(thread, &result);
    printf("%d\n", result == PTHREAD_CANCELED);
    busy();
}

static void *kill_own_process(void *unused)
{
    (void)unused;
    kill(getpid(), SIGTERM);
    _exit(1);
}

static void threads_kill_their_process(void)
{
    for (int i = 0; i < 30; i++) {
        int status;
        pthread_t thread;
        if (fork() == 0 && pthread_create(&thread, NULL, kill_own_process, NULL) == 0)
            pthread_join(thread, NULL);
        wait(&status);
        printf("%d\n", status);
    }
    busy();
}

/* What code that sets a process title, or looks for the auxiliary vector, relies on. */
static void environment_layout(void)
{
    char **end = environ;
    while (*end)
        end++;
    printf("%d\n", end[-1] > program_arguments[0] && end[-1] < (char *)getauxval(AT_EXECFN));
    for (unsigned long *entry = (unsigned long *)(end + 1); entry[0] != AT_NULL; entry += 2)
        if (entry[0] == AT_PAGESZ)
            printf("%lu\n", entry[1]);
}

int main(int count, char **arguments)
{
    static const struct mode modes[] = {MODE(untouched),
                                        MODE(handlers),
                                        MODE(waits),
                                        MODE(unblock_and_print),
                                        MODE(exec_blocked),
                                        MODE(exec_blocked_by_system_call),
                                        MODE(own_profiler),
                                        MODE(sleeps),
                                        MODE(keeps_errno),
                                        MODE(descriptors),
                                        MODE(cancels),
                                        MODE(small_stack),
                                        MODE(small_signal_stacks),
                                        MODE(recovers_from_faults),
                                        MODE(vfork_child_resets),
                                        MODE(kills_new_children),
                                        MODE(cancels_itself),
                                        MODE(threads_kill_their_process),
                                        MODE(environment_layout),
                                        {0}};
    (void)count;
    return run_mode(modes, arguments);
}
