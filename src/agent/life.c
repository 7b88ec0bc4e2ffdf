#include "agent/life.h"

#include "agent/agent.h"
#include "agent/libc.h"
#include "agent/memory.h"
#include "agent/private_signal.h"
#include "agent/stack.h"
#include "base/sys.h"

#include <errno.h>
#include <stdarg.h>

/* Longer than any probe's flush may take. */
#define WAIT_FOR_DEATH_MS 5000

static uint32_t dying_thread;

static bool has_journal(void)
{
    return agent_owns_process() && agent.journal.header;
}

void life_wait_for_death(void)
{
    struct kernel_time pause = kernel_time_from_ns(NS_PER_MS);
    for (int i = 0; i < WAIT_FOR_DEATH_MS; i++)
        syscall(SYS_nanosleep, &pause, NULL);
}

static void wait_if_another_is_dying(void)
{
    uint32_t dying = __atomic_load_n(&dying_thread, __ATOMIC_RELAXED);
    if (dying && dying != (uint32_t)sys_tid())
        life_wait_for_death();
}

bool life_begin_dying(int number)
{
    uint32_t none = 0;
    if (!has_journal())
        return false;
    if (!__atomic_compare_exchange_n(&dying_thread, &none, (uint32_t)sys_tid(), false,
                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        wait_if_another_is_dying();
        return false;
    }
    /* First of all, in case recording the stack goes wrong. */
    journal_set_ending(&agent.journal, ENDING_SIGNAL, number);
    return true;
}

void life_end(enum journal_ending ending, int value)
{
    AGENT_NOTIFY_PROBES(flush);
    journal_set_ending(&agent.journal, ending, value);
}

static void record_exit(int status, void *unused)
{
    (void)unused;
    if (!has_journal())
        return;
    wait_if_another_is_dying();
    status &= UINT8_MAX;
    struct agent_thread *thread = status ? thread_enter() : NULL;
    if (thread) {
        uint64_t fields[EXIT_FIELDS] = {
            [EXIT_STATUS] = (uint64_t)status,
            [EXIT_STACK] = stack_define_here(thread),
        };
        journal_event(&thread->writer, RECORD_EXIT, agent_now(), fields, EXIT_FIELDS);
        thread_leave(thread);
    }
    life_end(ENDING_EXIT, status);
}

#ifdef __GLIBC__
/* The handler is the first to be registered, so it runs after all others and after destructors. */
void life_start(void)
{
    if (libc.on_exit)
        libc.on_exit(record_exit, NULL);
}
#else
/* musl has no on_exit(), and so tells a handler nothing of the status. */
static int exit_status = -1;

static void record_known_exit(void)
{
    if (exit_status >= 0)
        record_exit(exit_status, NULL);
}

void life_start(void)
{
    atexit(record_known_exit);
}

EXPORTED void exit(int status)
{
    exit_status = status & UINT8_MAX;
    ((__typeof__(exit) *)libc.dlsym(RTLD_NEXT, "exit"))(status);
    __builtin_unreachable();
}
#endif

void life_forked(void)
{
    dying_thread = 0;
}

EXPORTED void _exit(int status)
{
    record_exit(status, NULL);
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status)
{
    _exit(status);
}

/* Returns whether after_failed_exec() has anything to undo. */
static bool before_exec(const char *path)
{
    if (!has_journal())
        return false;
    wait_if_another_is_dying();
    AGENT_NOTIFY_PROBES(thread_end);
    private_signal_drain();
    struct agent_thread *thread = thread_enter();
    if (thread) {
        uint64_t name = definitions_string(&thread->definitions, &thread->writer,
                                           memory_is_readable((uintptr_t)path, 1) ? path : NULL);
        journal_event(&thread->writer, RECORD_EXEC, agent_now(), &name, EXEC_FIELDS);
        thread_leave(thread);
    }
    life_end(ENDING_EXEC, 0);
    journal_expect_image(agent.journal.launcher, true);
    return true;
}

static int after_failed_exec(bool prepared, int result)
{
    if (!prepared)
        return result;
    int saved_errno = errno;
    journal_set_ending(&agent.journal, ENDING_UNKNOWN, 0);
    journal_expect_image(agent.journal.launcher, false);
    if (thread_current)
        AGENT_NOTIFY_PROBES(thread_begin);
    errno = saved_errno;
    return result;
}

#define WRAP_EXEC(name, path, parameters, arguments)              \
    EXPORTED int name parameters                                  \
    {                                                             \
        bool prepared = before_exec(path);                        \
        return after_failed_exec(prepared, NEXT(name) arguments); \
    }

WRAP_EXEC(execve, path, (const char *path, char *const argv[], char *const envp[]),
          (path, argv, envp))
WRAP_EXEC(execvpe, path, (const char *path, char *const argv[], char *const envp[]),
          (path, argv, envp))
WRAP_EXEC(execv, path, (const char *path, char *const argv[]), (path, argv))
WRAP_EXEC(execvp, path, (const char *path, char *const argv[]), (path, argv))
WRAP_EXEC(fexecve, NULL, (int fd, char *const argv[], char *const envp[]), (fd, argv, envp))
WRAP_EXEC(execveat, path,
          (int fd, const char *path, char *const argv[], char *const envp[], int flags),
          (fd, path, argv, envp, flags))

typedef int exec_function(const char *path, char *const argv[], char *const envp[]);

static int exec_list(exec_function *exec, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);

    char *argv[count + 1];
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    return exec(path, argv, has_environment ? va_arg(rest, char **) : environ);
}

#define WRAP_EXEC_LIST(name, exec, has_environment)                       \
    EXPORTED int name(const char *path, const char *first, ...)           \
    {                                                                     \
        va_list rest;                                                     \
        va_start(rest, first);                                            \
        int result = exec_list(exec, path, first, rest, has_environment); \
        va_end(rest);                                                     \
        return result;                                                    \
    }

WRAP_EXEC_LIST(execl, execve, false)
WRAP_EXEC_LIST(execle, execve, true)
WRAP_EXEC_LIST(execlp, execvpe, false)
