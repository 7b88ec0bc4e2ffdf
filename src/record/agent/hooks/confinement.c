/* Keeps the journal writable for a process that drops privileges or changes its root directory. */
#include "record/agent/agent.h"
#include "record/agent/libc.h"
#include "record/agent/life.h"

#include <errno.h>

static void hold(bool with_annex)
{
    int saved_errno = errno;
    if (life_is_recorded())
        journal_hold(&agent.journal, with_annex);
    errno = saved_errno;
}

static void let_go(void)
{
    int saved_errno = errno;
    if (life_is_recorded())
        journal_let_go_if_reachable(&agent.journal);
    errno = saved_errno;
}

/* chroot does without the annex: a directory's descriptor would be a way out of the new root. */
#define WRAP_CONFINEMENT(name, parameters, arguments, with_annex) \
    EXPORTED int name parameters                                  \
    {                                                             \
        hold(with_annex);                                         \
        int result = NEXT(name) arguments;                        \
        let_go();                                                 \
        return result;                                            \
    }

WRAP_CONFINEMENT(setuid, (uid_t user), (user), true)
WRAP_CONFINEMENT(seteuid, (uid_t effective), (effective), true)
WRAP_CONFINEMENT(setreuid, (uid_t real, uid_t effective), (real, effective), true)
WRAP_CONFINEMENT(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved),
                 true)
WRAP_CONFINEMENT(chroot, (const char *path), (path), false)
