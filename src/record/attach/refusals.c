#include "record/attach/refusals.h"

#include "base/sys.h"
#include "base/user_clock.h"
#include "record/attach/proc.h"

#include <limits.h>

#define SECCOMP_BLOCKS "a seccomp filter, as in a container, forbids %s"

/* Explains a refusal, of ptrace or perf events, that is due to who owns the process; or NULL. */
static char *ownership(int pid)
{
    char path[PROC_PATH_SIZE];
    struct stat status;
    long owner = pid ? proc_status_number(pid, 0, "Uid:") : -1;
    if (owner < 0 || !geteuid())
        return NULL;
    if (owner != (long)geteuid())
        return alloc_printf("process %d belongs to user %ld; run as that user, or as root", pid,
                            owner);
    if (stat(proc_path(path, pid, 0, "mem"), &status) == 0 && status.st_uid != geteuid())
        return alloc_printf("process %d is not dumpable (it is setuid, has changed its user, or "
                            "has set PR_SET_DUMPABLE); run as root",
                            pid);
    return NULL;
}

static char *already_traced(int pid)
{
    long tracer = proc_status_number(pid, 0, "TracerPid:");
    struct proc_stat stat = {.name = "unknown"};
    proc_read_stat((int)tracer, 0, NULL, &stat);
    return alloc_printf("process %d is already traced by process %ld (%s), and can have only one "
                        "tracer; detach that one",
                        pid, tracer, stat.name);
}

char *refusal_of_ptrace(int pid, int error)
{
    if (error == EBUSY)
        return already_traced(pid);
    if (error != EPERM)
        return is_under_seccomp() ? alloc_printf(SECCOMP_BLOCKS, "ptrace")
                                  : alloc_printf("ptrace does not work here (%s)", strerror(error));
    long scope = proc_setting("yama/ptrace_scope", 0);
    char *reason = ownership(pid);
    if (reason)
        return reason;
    if (scope)
        return alloc_printf("kernel.yama.ptrace_scope is %ld, which %s", scope,
                            scope == 1
                                ? "allows ptrace only on one's own descendants; run as root, "
                                  "or start the program with `stackfall run`"
                            : scope == 2 ? "allows ptrace only with CAP_SYS_PTRACE; run as root"
                                         : "forbids ptrace until the next boot");
    return alloc_printf("ptrace is not permitted: it needs CAP_SYS_PTRACE here, or a security "
                        "module such as SELinux or AppArmor forbids it");
}

char *refusal_of_perf(int pid, int error, bool with_kernel)
{
    long paranoia = proc_setting("perf_event_paranoid", LONG_MIN);
    long most = !pid ? 0 : with_kernel ? 1 : 2;
    if (error == EMFILE || error == ENFILE)
        return alloc_printf("perf events need a descriptor for each thread on each CPU; raise "
                            "`ulimit -n`");
    if (error == ENOMEM)
        return alloc_printf("there is no room for perf's buffers; raise "
                            "kernel.perf_event_mlock_kb or `ulimit -l`");
    if (error == ENOSYS && paranoia == LONG_MIN)
        return alloc_printf("this kernel has no perf events");
    if (error != EACCES && error != EPERM)
        return alloc_printf("this kernel's perf events cannot copy user registers and stacks (%s)",
                            strerror(error));
    char *reason = ownership(pid);
    if (reason)
        return reason;
    if (error == EPERM && is_under_seccomp())
        return alloc_printf(SECCOMP_BLOCKS, "perf events");
    if (paranoia > most)
        return alloc_printf("kernel.perf_event_paranoid is %ld, and this needs %ld or lower, or "
                            "CAP_PERFMON, which root has",
                            paranoia, most);
    return alloc_printf("perf events are not permitted (%s), though kernel.perf_event_paranoid "
                        "allows them: they need CAP_SYS_PTRACE here, or a security module forbids "
                        "them",
                        strerror(error));
}
