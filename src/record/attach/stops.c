#include "record/attach/stops.h"

#include "base/sys.h"
#include "record/attach/arch/arch.h"
#include "record/attach/proc.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

/* Since Linux 3.4, but not in every C library's headers. */
#define REQUEST_SEIZE 0x4206
#define REQUEST_INTERRUPT 0x4207
#define EVENT_STOP 128

static bool request(long what, int tid, uintptr_t data)
{
    return syscall(SYS_ptrace, what, (long)tid, 0L, data) == 0;
}

struct stop *stops_find(const struct stops *stops, int tid)
{
    VECTOR_EACH(stop, &stops->pending)
        if (stop->tid == tid)
            return stop;
    return NULL;
}

static void publish(struct stops *stops, size_t index, const struct stop *stop)
{
    __atomic_store_n(&stops->threads[index], stop && stop->tid != stop->pid ? stop->tid : 0,
                     __ATOMIC_RELAXED);
}

struct stop *stops_request(struct stops *stops, int pid, int tid)
{
    errno = EAGAIN;
    if (stops->pending.count == MOST_STOPS || !request(REQUEST_SEIZE, tid, 0))
        return NULL;
    /* If the thread has called exec since the seize, it now has its process's ID. */
    if (!request(REQUEST_INTERRUPT, tid, 0))
        request(REQUEST_INTERRUPT, pid, 0);
    struct stop *stop = VECTOR_ADD(&stops->pending);
    stop->pid = pid;
    stop->tid = tid;
    stops->has_had_non_main |= tid != pid;
    publish(stops, stops->pending.count - 1, stop);
    return stop;
}

static bool has_stopped(struct stop *stop)
{
    siginfo_t info;
    if (!request(PTRACE_GETSIGINFO, stop->tid, (uintptr_t)&info))
        return false;
    stop->signal = info.si_code == (EVENT_STOP << 8 | info.si_signo) ? 0 : info.si_signo;
    return true;
}

/* Reaps the thread if it has died: a tracee stays a zombie, even to its parent, until its tracer
 * waits for it. Returns as waitpid does. waitpid would consume a live thread's stop, so check
 * first, with waitid; or in /proc before Linux 4.7, where waitid cannot look at a thread. */
static int reap_if_dead(int tid)
{
    siginfo_t info = {0};
    struct proc_stat stat;
    bool is_alive = waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0
                        ? !info.si_pid || info.si_code == CLD_TRAPPED
                        : errno == EINVAL && proc_read_stat(tid, tid, NULL, &stat) &&
                              !proc_has_ended(&stat) &&
                              proc_status_number(tid, tid, "TracerPid:") > 0;
    int status;
    return is_alive ? 0 : waitpid(tid, &status, WNOHANG | __WALL);
}

enum stop_state stop_poll(struct stop *stop, int own_child)
{
    stop->is_here = has_stopped(stop) && arch_read_registers(stop->tid, &stop->registers);
    if (stop->is_here)
        return STOP_HERE;
    if (stop->tid == own_child)
        return proc_status_number(own_child, 0, "TracerPid:") > 0 ? STOP_COMING : STOP_GONE;
    int result = reap_if_dead(stop->tid);
    if (result >= 0 || stop->tid == stop->pid)
        return result ? STOP_GONE : STOP_COMING;
    /* The ID is gone, but the thread may still be traced: exec gives it its process's ID. */
    stop->tid = stop->pid;
    stop->image = UINT32_MAX;
    return stop_poll(stop, own_child);
}

struct stop stops_release(struct stops *stops, struct stop *stop)
{
    struct stop released = *stop;
    /* A thread that was killed while stopped cannot be detached. Keep it pending, to be reaped. */
    if (stop->is_here && !request(PTRACE_DETACH, stop->tid, (uintptr_t)stop->signal)) {
        *stop = (struct stop){.pid = stop->pid, .tid = stop->tid, .image = UINT32_MAX};
        return released;
    }
    *stop = stops->pending.items[--stops->pending.count];
    publish(stops, (size_t)(stop - stops->pending.items), stop);
    publish(stops, stops->pending.count, NULL);
    return released;
}

void stops_deinit(struct stops *stops)
{
    VECTOR_EACH(stop, &stops->pending)
        VECTOR_FREE(&stop->samples);
    VECTOR_FREE(&stops->pending);
}

void stops_reap_dead(const struct stops *stops)
{
    for (size_t i = 0; i < MOST_STOPS; i++) {
        int tid = __atomic_load_n(&stops->threads[i], __ATOMIC_RELAXED);
        if (tid)
            reap_if_dead(tid);
    }
}

int stops_probe(int pid)
{
    /* Where ptrace works at all, this fails with ESRCH, since `pid` is not our tracee. */
    if (!request(REQUEST_INTERRUPT, pid, 0) && errno != ESRCH)
        return errno == EPERM ? ENOSYS : errno;
    /* Opening its memory takes the same rights as tracing it. */
    int fd = proc_open(pid, 0, "mem");
    if (fd < 0)
        return errno == EACCES ? EPERM : errno == ENOENT || errno == ESRCH ? 0 : errno;
    sys_close(fd);
    return pid != sys_pid() && proc_status_number(pid, 0, "TracerPid:") > 0 ? EBUSY : 0;
}
