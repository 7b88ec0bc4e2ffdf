/* Ways to use the heap. The argument names one. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <locale.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <regex.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define SITE __attribute__((noinline))
#define MEBIBYTE (1024 * 1024UL)

static void *volatile kept;

static void *idle(void *unused)
{
    return unused;
}

static void nothing(void)
{
}

/* Each of these makes the C library keep something for itself. */
static int runtime(char **unused)
{
    (void)unused;
    time_t now = time(NULL);
    pthread_t thread;
    struct addrinfo *addresses;
    char line[8];
    setlocale(LC_ALL, "C.UTF-8");
    printf("%d %s %ls\n", localtime(&now)->tm_year > 0, strerror(9999), L"wide");
    kept = fgets(line, sizeof line, stdin);
    freelocale(newlocale(LC_ALL_MASK, "C.utf8", 0));
    kept = getpwuid(0);
    kept = dlopen("libm.so.6", RTLD_NOW);
    kept = dlopen("libstdc++.so.6", RTLD_NOW);
    kept = dlopen("nothing of that name", RTLD_NOW);
    setenv("SOME", "value", 1);
    putenv("OTHER=value");
    for (int i = 0; i < 40; i++)
        atexit(nothing);
    if (getaddrinfo("127.0.0.1", "http", NULL, &addresses) == 0)
        freeaddrinfo(addresses);
    pthread_create(&thread, NULL, idle, NULL);
    return pthread_join(thread, NULL);
}

#define HANDED_OUT(X)                                                      \
    X(strdup, kept = strdup(*arguments))                                   \
    X(asprintf, asprintf((char **)&kept, "%d", 7) < 0 ? abort() : (void)0) \
    X(fopen, kept = fopen("/dev/null", "r"))                               \
    X(opendir, kept = opendir("/"))                                        \
    X(realpath, kept = realpath("/", NULL))                                \
    X(regcomp, regcomp(&pattern, "a+b", REG_EXTENDED))

static regex_t pattern;

#define DEFINE(name, call)                       \
    static SITE void by_##name(char **arguments) \
    {                                            \
        (void)arguments;                         \
        call;                                    \
        kept = NULL;                             \
    }
HANDED_OUT(DEFINE)

static int handed_out(char **arguments)
{
#define CALL(name, call) by_##name(arguments);
    HANDED_OUT(CALL)
    return 0;
}

/* Each of these is the runtime's when it happens once. */
static int repeated(char **unused)
{
    (void)unused;
    char text[16];
    for (int i = 0; i < 300; i++) {
        FILE *file = fopen("/dev/null", "r");
        kept = fgets(text, sizeof text, file);
        snprintf(text, sizeof text, "%d", i);
        setenv("SOME", text, 1);
    }
    return 0;
}

static SITE void early(void)
{
    free(kept = malloc(40000));
    kept = NULL;
}

static SITE void late(void)
{
    free(kept = malloc(40001));
    kept = NULL;
}

static int children(char **unused)
{
    (void)unused;
    early();
    for (int i = 0; i < 300; i++) {
        if (fork() == 0) {
            early();
            late();
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}

static SITE void *hoard(size_t size)
{
    return kept = malloc(size);
}

static SITE void churn(void)
{
    free(kept = malloc(300));
    kept = NULL;
}

static SITE void *spike(void)
{
    void *block = calloc(1, 50 * MEBIBYTE);
    kept = block;
    return block;
}

/* Grows all the while, has one high peak, and frees everything. */
static int shapes(char **unused)
{
    static void *blocks[1000];
    (void)unused;
    for (size_t i = 0; i < 1000; i++) {
        blocks[i] = hoard(10000);
        kept = NULL;
        for (int turn = 0; turn < 200; turn++)
            churn();
        if (i == 499)
            free(spike());
    }
    for (size_t i = 0; i < 1000; i++)
        free(blocks[i]);
    return 0;
}

static int refused(char **unused)
{
    (void)unused;
    volatile size_t too_much = SIZE_MAX / 4;
    void *block = malloc(MEBIBYTE);
    errno = 0;
    kept = realloc(block, too_much);
    int error = errno;
    errno = EDOM;
    free(kept = malloc(10));
    return error != ENOMEM || errno != EDOM;
}

/* Under heap_killer.c, this never returns. */
static int grows(char **unused)
{
    (void)unused;
    kept = realloc(hoard(MEBIBYTE), 7777777);
    return 1;
}

static int bare_fork(char **unused)
{
    (void)unused;
    int status;
    churn();
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
        churn();
        _exit(0);
    }
    return wait(&status) < 0 || status;
}

static void on_tiny_stack(void)
{
    hoard(4242);
    kept = NULL;
}

static int tiny_stack(char **unused)
{
    static struct {
        char guard[32768];
        char stack[2048];
    } memory;
    static ucontext_t outer;
    static ucontext_t inner;
    (void)unused;
    churn();
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack};
    inner.uc_link = &outer;
    makecontext(&inner, on_tiny_stack, 0);
    swapcontext(&outer, &inner);
    for (size_t i = 0; i < sizeof memory.guard; i++)
        if (memory.guard[i])
            return 1;
    return 0;
}

static int plugin(char **arguments)
{
    void *library = dlopen(arguments[0], RTLD_NOW | RTLD_LOCAL);
    return !library || ((int (*)(void))dlsym(library, "exercise"))();
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        int (*run)(char **arguments);
    } habits[] = {{"runtime", runtime},       {"handed-out", handed_out}, {"shapes", shapes},
                  {"refused", refused},       {"grows", grows},           {"bare-fork", bare_fork},
                  {"tiny-stack", tiny_stack}, {"plugin", plugin},         {"repeated", repeated},
                  {"children", children}};
    for (size_t i = 0; count > 1 && i < sizeof habits / sizeof *habits; i++)
        if (strcmp(arguments[1], habits[i].name) == 0)
            return habits[i].run(arguments + (count > 2 ? 2 : 1));
    return 2;
}
