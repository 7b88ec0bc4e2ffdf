/* Keeps the journal within reach of a process that gives up its rights or its root directory. */
#include "agent/agent.h"
#include "agent/libc.h"
#include "agent/life.h"

#include <errno.h>

static void tell_journal(void (*step)(struct journal *))
{
    int saved_errno = errno;
    if (life_is_recorded())
        step(&agent.journal);
    errno = saved_errno;
}

#define WRAP_CONFINEMENT(name, parameters, arguments) \
    EXPORTED int name parameters                      \
    {                                                 \
        tell_journal(journal_hold);                   \
        int result = NEXT(name) arguments;            \
        tell_journal(journal_let_go_if_reachable);    \
        return result;                                \
    }

WRAP_CONFINEMENT(setuid, (uid_t user), (user))
WRAP_CONFINEMENT(seteuid, (uid_t effective), (effective))
WRAP_CONFINEMENT(setreuid, (uid_t real, uid_t effective), (real, effective))
WRAP_CONFINEMENT(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved))
WRAP_CONFINEMENT(chroot, (const char *path), (path))
