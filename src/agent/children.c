/* Records what wait tells a parent. For a child killed by SIGKILL, nothing else knows. */
#include "agent/agent.h"
#include "agent/libc.h"
#include "agent/thread.h"

#ifndef W_EXITCODE
#define W_EXITCODE(status, signal) ((status) << 8 | (signal))
#define WCOREFLAG 0x80
#endif

static void record_child(pid_t pid, int status)
{
    struct agent_thread *thread = pid > 0 && agent_owns_process() ? thread_enter() : NULL;
    if (thread) {
        journal_child(&thread->writer, pid, status, 0);
        thread_leave(thread);
    }
}

#define WRAP_WAIT(name, parameters, arguments) \
    EXPORTED pid_t name parameters             \
    {                                          \
        int unwanted = 0;                      \
        status = status ? status : &unwanted;  \
        pid_t child = NEXT(name) arguments;    \
        if (child > 0)                         \
            record_child(child, *status);      \
        return child;                          \
    }

WRAP_WAIT(wait, (int *status), (status))
WRAP_WAIT(waitpid, (pid_t pid, int *status, int options), (pid, status, options))
WRAP_WAIT(wait3, (int *status, int options, struct rusage *usage), (status, options, usage))
WRAP_WAIT(wait4, (pid_t pid, int *status, int options, struct rusage *usage),
          (pid, status, options, usage))

EXPORTED int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
    int result = NEXT(waitid)(type, id, info, options);
    if (result != 0 || !info)
        return result;
    if (info->si_code == CLD_EXITED)
        record_child(info->si_pid, W_EXITCODE(info->si_status, 0));
    else if (info->si_code == CLD_KILLED)
        record_child(info->si_pid, W_EXITCODE(0, info->si_status));
    else if (info->si_code == CLD_DUMPED)
        record_child(info->si_pid, W_EXITCODE(0, info->si_status) | WCOREFLAG);
    return result;
}
