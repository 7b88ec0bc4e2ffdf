#include "record/wait/throttling.h"

#include "base/proc_text.h"

/* Longer than the usual period of a quota, so that a throttled group's count rises each time. */
#define CHECK_INTERVAL_NS (250 * NS_PER_MS)

static bool add_count(void *sum, char *line)
{
    const char *at = next_field(line);
    if (text_starts_with(line, "nr_throttled "))
        *(uint64_t *)sum += scan_number(&at, 10);
    return true;
}

/* "0::/path", or in version 1 "4:cpu,cpuacct:/path". The limit may be an ancestor's, and in a
 * container the group is often mounted as the root. */
static bool add_group(void *sum, char *line)
{
    const char *controllers = line + strcspn(line, ":");
    char *path = *controllers ? strchr(controllers + 1, ':') : NULL;
    bool is_unified = text_starts_with(controllers, "::");
    if (!path++ || !(is_unified || text_starts_with(controllers, ":cpu:") || strstr(line, ":cpu,")))
        return true;
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        *end = '\0';
        AUTO_FREE char *file =
            alloc_printf("/sys/fs/cgroup%s%s/cpu.stat", is_unified ? "" : "/cpu", path);
        lines_read(file, add_count, sum);
    }
    return true;
}

bool throttling_is_going_on(const struct observer *observer, struct watched_process *process)
{
    if (observer->now_ns < process->next_throttling_ns)
        return process->is_throttled;
    char path[PROC_PATH_SIZE];
    uint64_t count = 0;
    lines_read(proc_path(path, process->pid, 0, "cgroup"), add_group, &count);
    process->is_throttled = process->next_throttling_ns && count > process->throttlings;
    process->throttlings = count;
    process->next_throttling_ns = observer->now_ns + CHECK_INTERVAL_NS;
    return process->is_throttled;
}
