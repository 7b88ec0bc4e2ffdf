/* Records the image's end before each kind of exec, and undoes that if the exec fails. */
#include "record/agent/agent.h"
#include "record/agent/children.h"
#include "record/agent/environment.h"
#include "record/agent/libc.h"
#include "record/agent/life.h"
#include "record/agent/memory.h"
#include "record/agent/sandbox.h"
#include "record/agent/signals/private_signal.h"
#include "record/agent/thread.h"

#include <errno.h>
#include <stdarg.h>

/* Returns whether after_failed_exec() has anything to undo. */
static bool before_exec(const char *path)
{
    if (!life_is_recorded()) {
        if (agent.started && memory_is_readable((uintptr_t)path, 1))
            children_remember(sys_pid(), path);
        return false;
    }
    life_wait_if_another_is_dying();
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

static size_t count_of(char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

/* The program may pass a copy of its environment from before it entered a sandbox. */
#define UPDATE_ENVIRONMENT(envp)                      \
    char *variable = sandbox_variable();              \
    size_t count = variable ? count_of(envp) : 0;     \
    char *changed[count + 1];                         \
    if (count) {                                      \
        envp = memcpy(changed, envp, sizeof changed); \
        environment_replace(changed, variable);       \
    }

#define WRAP_SPAWN(name)                                                                           \
    EXPORTED int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,     \
                      const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) \
    {                                                                                              \
        UPDATE_ENVIRONMENT(envp)                                                                   \
        children_check_start(path, envp);                                                          \
        int error = NEXT(name)(pid, path, actions, attributes, argv, envp);                        \
        if (!error && pid)                                                                         \
            children_remember(*pid, path);                                                         \
        return error;                                                                              \
    }

WRAP_SPAWN(posix_spawn)
WRAP_SPAWN(posix_spawnp)

#define WRAP_EXEC(name, path, parameters, arguments)              \
    EXPORTED int name parameters                                  \
    {                                                             \
        UPDATE_ENVIRONMENT(envp)                                  \
        children_check_start(path, envp);                         \
        bool prepared = before_exec(path);                        \
        return after_failed_exec(prepared, NEXT(name) arguments); \
    }

WRAP_EXEC(execve, path, (const char *path, char *const argv[], char *const envp[]),
          (path, argv, envp))
WRAP_EXEC(execvpe, path, (const char *path, char *const argv[], char *const envp[]),
          (path, argv, envp))
WRAP_EXEC(fexecve, NULL, (int fd, char *const argv[], char *const envp[]), (fd, argv, envp))
WRAP_EXEC(execveat, path,
          (int fd, const char *path, char *const argv[], char *const envp[], int flags),
          (fd, path, argv, envp, flags))

EXPORTED int execv(const char *path, char *const argv[])
{
    return execve(path, argv, environ);
}

EXPORTED int execvp(const char *path, char *const argv[])
{
    return execvpe(path, argv, environ);
}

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
