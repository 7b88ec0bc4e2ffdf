/* CUPTI hands timings over only when asked, and asking is not signal-safe. So one thread does all
 * the asking: at intervals, which bounds what a SIGKILL loses, and at once when the program ends.
 */
#include "base/sys.h"
#include "probes/cuda/cuda.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#define INTERVAL_NS (25 * NS_PER_MS)
#define DEADLINE_NS (2 * NS_PER_SECOND)

static int owner; /* the process in which the thread runs, or 0 */
static int flusher_id;
static uint32_t requested;
static uint32_t completed;
static bool finished;

static void wait_for_change(uint32_t *word, uint32_t value, uint64_t most_ns)
{
    struct timespec most = timespec_from_ns(most_ns);
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, &most);
}

static void wake(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void *run(void *unused)
{
    prctl(PR_SET_NAME, "stackfall-cuda");
    flusher_id = sys_tid();
    for (uint32_t done = 0;;) {
        wait_for_change(&requested, done, INTERVAL_NS);
        if (__atomic_load_n(&finished, __ATOMIC_ACQUIRE))
            return unused;
        uint32_t wanted = __atomic_load_n(&requested, __ATOMIC_ACQUIRE);
        /* Forcing gives up on unfinished records for good, so it is done only on request. */
        cupti.ActivityFlushAll(wanted != done ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
        if (wanted == done)
            continue;
        done = wanted;
        /* Pairs with the acquire in flusher_flush_all(). */
        __atomic_store_n(&completed, done, __ATOMIC_RELEASE);
        wake(&completed);
    }
}

void flusher_flush_all(void)
{
    if (owner != sys_pid() || flusher_id == sys_tid() ||
        __atomic_load_n(&finished, __ATOMIC_RELAXED))
        return;
    int saved_errno = errno;
    uint32_t ticket = __atomic_add_fetch(&requested, 1, __ATOMIC_RELEASE);
    wake(&requested);
    uint64_t deadline = agent->now() + DEADLINE_NS;
    uint32_t seen;
    while ((int32_t)((seen = __atomic_load_n(&completed, __ATOMIC_ACQUIRE)) - ticket) < 0) {
        uint64_t now = agent->now();
        if (now >= deadline) {
            agent->tell(NOTE_CUDA_FLUSH_LATE, 0, NULL);
            break;
        }
        wait_for_change(&completed, seen, deadline - now);
    }
    errno = saved_errno;
}

/* CUPTI must not be called once exit handlers have begun to take it and the driver apart. */
static void finish(void)
{
    flusher_flush_all();
    __atomic_store_n(&finished, true, __ATOMIC_RELEASE);
}

bool flusher_is_exiting(void)
{
    return __atomic_load_n(&finished, __ATOMIC_RELAXED);
}

/* The thread takes none of the program's signals, but its own faults must still be caught. */
bool flusher_start(void)
{
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started)
        return false;
    pthread_detach(thread);
    owner = sys_pid();
    atexit(finish);
    return true;
}
