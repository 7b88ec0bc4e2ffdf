/* Programs that put themselves in a sandbox, and then work in confined(). */
#include "modes.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* It reads no clock, since that can be a system call. */
static __attribute__((noinline)) void confined(long millions)
{
    for (long i = 0; i < millions * 1000000; i++)
        __asm__ volatile("" : : "r"(i));
}

static void say(const char *line)
{
    if (write(STDOUT_FILENO, line, strlen(line)) < 0)
        _exit(3);
}

static void load(scmp_filter_ctx filter)
{
    if (seccomp_load(filter) != 0)
        exit(2);
}

/* Not even the return from a signal handler is on the list. */
static void allow_few(uint32_t otherwise, int for_all_threads)
{
    static const int calls[] = {SYS_write, SYS_exit, SYS_exit_group, SYS_futex, SYS_brk};
    scmp_filter_ctx filter = seccomp_init(otherwise);
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, (uint32_t)for_all_threads);
    load(filter);
}

static void work_and_allocate(void)
{
    for (int i = 0; i < 100000; i++) {
        void *volatile block = malloc(100);
        free(block);
    }
    confined(400);
    say("done\n");
}

static void kills(void)
{
    confined(100);
    allow_few(SCMP_ACT_KILL_PROCESS, 0);
    work_and_allocate();
}

static void refuses(void)
{
    allow_few(SCMP_ACT_ERRNO(EPERM), 0);
    work_and_allocate();
}

static void traps(void)
{
    allow_few(SCMP_ACT_TRAP, 0);
    work_and_allocate();
}

static void strict(void)
{
    confined(100);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0)
        exit(2);
    confined(400);
    say("done\n");
    syscall(SYS_exit, 0);
}

static void *work_for_ever(void *unused)
{
    for (;;)
        confined(1);
    return unused;
}

static void confines_all_threads(void)
{
    pthread_t thread;
    for (int i = 0; i < 3; i++)
        pthread_create(&thread, NULL, work_for_ever, NULL);
    confined(100);
    allow_few(SCMP_ACT_KILL_PROCESS, 1);
    work_and_allocate();
}

static void confines_children(void)
{
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            allow_few(SCMP_ACT_KILL_PROCESS, 0);
            confined(150);
            _exit(7);
        }
    }
    for (int status; wait(&status) > 0;)
        printf("%d\n", status);
}

static void confines_a_bare_clone(void)
{
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
        allow_few(SCMP_ACT_KILL_PROCESS, 0);
        _exit(7);
    }
    int status;
    wait(&status);
    printf("%d\n", status);
}

static void breaks_its_own_rule(void)
{
    allow_few(SCMP_ACT_KILL_PROCESS, 0);
    syscall(SYS_getppid);
}

static void forbid(const char *call)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, seccomp_syscall_resolve_name(call), 0);
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
    load(filter);
}

static void *allocate_on_a_thread(void *unused)
{
    for (int i = 0; i < 30000; i++) {
        void *volatile block = malloc(100);
        free(block);
    }
    confined(60);
    return unused;
}

/* Gives the agent all kinds of work: a thread, a library, a fork, an exec and a fatal signal. */
static void forbids(void)
{
    char *environment[256] = {0};
    for (int i = 0; environ[i] && i < 255; i++)
        environment[i] = environ[i];
    forbid(program_arguments[2]);
    pthread_t thread;
    pthread_create(&thread, NULL, allocate_on_a_thread, NULL);
    pthread_join(thread, NULL);
    dlclose(dlopen("libm.so.6", RTLD_NOW));
    char *arguments[] = {"sandboxed", "faults", NULL};
    if (fork() == 0)
        execve(program_arguments[0], arguments, environment);
    int status;
    wait(&status);
    printf("%d\n", status);
    posix_spawn(NULL, program_arguments[0], NULL, NULL, arguments, environment);
    wait(&status);
    printf("%d\n", status);
}

static void faults(void)
{
    confined(40);
    __builtin_trap();
}

int main(int count, char **arguments)
{
    (void)count;
    return run_mode((struct mode[]){MODE(kills),
                                    MODE(refuses),
                                    MODE(traps),
                                    MODE(strict),
                                    MODE(confines_all_threads),
                                    MODE(confines_children),
                                    MODE(confines_a_bare_clone),
                                    MODE(breaks_its_own_rule),
                                    MODE(forbids),
                                    MODE(faults),
                                    {0}},
                    arguments);
}
