#include "record/launch/nudge.h"

#include "base/proc_text.h"
#include "base/user_clock.h"
#include "base/variables.h"

#include <string.h>

#define AGENTS_SIGNAL 32 /* under glibc */
#define LONGEST_TICK_NS (10 * NS_PER_MS)
#define LEAST_WORK_NS (5 * NS_PER_MS)
#define DELAY_NS 50000 /* of the thread's CPU time, before the signal */
#define EVENT_LIFE_NS (10 * NS_PER_SECOND)
#define MOST_WAITING 64

static bool runs_in_bursts(int pid, int tid)
{
    char text[96];
    const char *at = text;
    if (!proc_read(pid, tid, "schedstat", NULL, text, sizeof text))
        return false;
    uint64_t work_ns = scan_number(&at, 10);
    at = next_field(next_field(text));
    return work_ns >= LEAST_WORK_NS && work_ns < scan_number(&at, 10) * LONGEST_TICK_NS;
}

static bool is_agents_line(void *found, char *line)
{
    *(bool *)found = strstr(line, "/" AGENT_LIBRARY);
    return !*(bool *)found;
}

/* An agent that has shut down has restored or ignored the signal, so check that it is caught. */
static bool has_agent(int pid)
{
    char path[PROC_PATH_SIZE];
    bool found = false;
    return proc_status_number(pid, 0, "Seccomp:") == proc_status_number(sys_pid(), 0, "Seccomp:") &&
           lines_read(proc_path(path, pid, 0, "maps"), is_agents_line, &found) && found &&
           proc_catches(pid, AGENTS_SIGNAL);
}

static void arm(int event, int tid)
{
    struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = tid};
    if (syscall(SYS_fcntl, event, F_SETOWN_EX, &owner) == 0 &&
        syscall(SYS_fcntl, event, F_SETSIG, AGENTS_SIGNAL) == 0 &&
        syscall(SYS_fcntl, event, F_SETFL, O_ASYNC) == 0)
        syscall(SYS_ioctl, event, PERF_EVENT_IOC_REFRESH, 1);
}

/* The signal would kill a program that has no agent. An exec removes the events, so checking for
 * the agent after opening them leaves no race. That needs Linux 5.13; before it, none opens. */
static void look_at(struct nudger *nudger, int pid, uint64_t now_ns)
{
    id_vector threads = {0};
    size_t first = nudger->waiting.count;
    proc_list(pid, &threads);
    VECTOR_EACH(tid, &threads) {
        if (nudger->waiting.count == MOST_WAITING || map_get(&nudger->nudged, *tid, 0) ||
            !runs_in_bursts(pid, *tid))
            continue;
        map_intern(&nudger->nudged, *tid, 0, 1);
        int event = user_clock_open_until_exec(*tid, DELAY_NS);
        if (event >= 0)
            *VECTOR_ADD(&nudger->waiting) = (struct nudge){event, *tid, now_ns + EVENT_LIFE_NS};
    }
    VECTOR_FREE(&threads);
    if (nudger->waiting.count > first && has_agent(pid))
        for (size_t i = first; i < nudger->waiting.count; i++)
            arm(nudger->waiting.items[i].event, nudger->waiting.items[i].tid);
}

static void close_old(struct nudger *nudger, uint64_t now_ns)
{
    size_t kept = 0;
    VECTOR_EACH(nudge, &nudger->waiting) {
        if (now_ns < nudge->until_ns)
            nudger->waiting.items[kept++] = *nudge;
        else
            sys_close(nudge->event);
    }
    nudger->waiting.count = kept;
}

bool nudger_is_safe(void)
{
#if defined __x86_64__ || defined __aarch64__
    return access("/sys/kernel/realtime", F_OK) != 0;
#else
    return false;
#endif
}

void nudger_look(struct nudger *nudger, const id_vector *pids)
{
    uint64_t now_ns = sys_clock_ns(CLOCK_MONOTONIC);
    close_old(nudger, now_ns);
    VECTOR_EACH(pid, pids)
        look_at(nudger, *pid, now_ns);
}

void nudger_deinit(struct nudger *nudger)
{
    close_old(nudger, UINT64_MAX);
    VECTOR_FREE(&nudger->waiting);
    map_deinit(&nudger->nudged);
}
