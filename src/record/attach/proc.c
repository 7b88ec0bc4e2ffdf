#include "record/attach/proc.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/proc_text.h"

#include <sys/auxv.h>

#define FLAG_EXITING 0x4U
#define FLAG_KERNEL_THREAD 0x00200000U
#define PROCESS_CPU_CLOCK(pid) ((clockid_t)(~(unsigned)(pid) << 3 | 2))

const char *proc_path(char path[PROC_PATH_SIZE], int pid, int tid, const char *name)
{
    struct builder text = builder_over(path, PROC_PATH_SIZE);
    builder_add(&text, "/proc/");
    if (pid)
        builder_add_number(&text, (uint64_t)pid);
    if (tid) {
        builder_add(&text, "/task/");
        builder_add_number(&text, (uint64_t)tid);
    }
    builder_add_char(&text, '/');
    builder_add(&text, name);
    return path;
}

int proc_open(int pid, int tid, const char *name)
{
    char path[PROC_PATH_SIZE];
    return sys_open(proc_path(path, pid, tid, name), O_RDONLY, 0);
}

size_t proc_read(int pid, int tid, const char *name, int *kept, char *buffer, size_t capacity)
{
    int fd = kept && *kept ? *kept - 1 : proc_open(pid, tid, name);
    long got = fd < 0 ? 0 : sys_read_at(fd, buffer, capacity - 1, 0);
    size_t size = (size_t)GREATER(got, 0);
    buffer[size] = '\0';
    if (kept)
        *kept = size ? fd + 1 : 0;
    if (fd >= 0 && !(kept && size))
        sys_close(fd);
    return size;
}

void proc_release(int *kept)
{
    if (*kept)
        sys_close(*kept - 1);
    *kept = 0;
}

static uint64_t ticks_to_ns(uint64_t ticks)
{
    unsigned long rate = getauxval(AT_CLKTCK);
    return ticks * (NS_PER_SECOND / (rate ? rate : 100));
}

bool proc_read_stat(int pid, int tid, int *kept, struct proc_stat *stat)
{
    char text[1024];
    proc_read(pid, tid, "stat", kept, text, sizeof text);
    const char *name = strchr(text, '(');
    const char *name_end = stat_name_end(text);
    if (!name || name > name_end || !*name_end)
        return false;
    uint64_t fields[STAT_FIELDS];
    stat_parse(text, fields);
    *stat = (struct proc_stat){
        .state = (char)fields[STAT_STATE],
        .is_kernel = fields[STAT_FLAGS] & FLAG_KERNEL_THREAD,
        .is_exiting = fields[STAT_FLAGS] & FLAG_EXITING,
        .parent = (int)fields[STAT_PARENT],
        .cpu = (int)fields[STAT_PROCESSOR],
        .threads = (uint32_t)fields[STAT_THREADS],
        .birth = fields[STAT_START_TIME],
        .cpu_ns = ticks_to_ns(fields[STAT_USER_TIME] + fields[STAT_SYSTEM_TIME]),
        .reaped_ns = ticks_to_ns(fields[STAT_REAPED_USER_TIME] + fields[STAT_REAPED_SYSTEM_TIME]),
    };
    /* An exec sets these one by one, so `layout` stays 0 until all three are set. */
    if (fields[STAT_START_CODE] && fields[STAT_END_CODE] && fields[STAT_START_STACK])
        stat->layout = hash_pair(hash_pair(fields[STAT_START_CODE], fields[STAT_END_CODE]),
                                 fields[STAT_START_STACK]);
    memcpy(stat->name, name + 1, LESSER((size_t)(name_end - name - 1), sizeof stat->name - 1));
    return true;
}

long proc_activity(int pid, int tid, int *kept)
{
    char text[256];
    const char *number = text;
    struct proc_stat stat;
    if (proc_read(pid, tid, "syscall", kept, text, sizeof text))
        return *text == 'r'   ? PROC_READY
               : *text == '-' ? PROC_NO_CALL
                              : (long)scan_number(&number, 10);
    return proc_read_stat(pid, tid, NULL, &stat) && stat.state == 'R' ? PROC_READY : PROC_ASLEEP;
}

struct status_search {
    const char *key;
    long number;
};

static bool look_for_key(void *context, char *line)
{
    struct status_search *search = context;
    if (!text_starts_with(line, search->key))
        return true;
    const char *value = next_field(line);
    search->number = (long)scan_number(&value, 10);
    return false;
}

long proc_status_number(int pid, int tid, const char *key)
{
    char path[PROC_PATH_SIZE];
    struct status_search search = {key, -1};
    lines_read(proc_path(path, pid, tid, "status"), look_for_key, &search);
    return search.number;
}

struct kernel_entry {
    uint64_t inode;
    uint64_t next;
    uint16_t size;
    uint8_t type;
    char name[];
};

/* Lists the numeric entries of the directory `fd`, and closes it. */
static void list_numbers(int fd, id_vector *ids)
{
    ids->count = 0;
    _Alignas(struct kernel_entry) char block[8192];
    for (long size; fd >= 0 && (size = syscall(SYS_getdents64, fd, block, sizeof block)) > 0;) {
        for (const char *at = block; at < block + size;) {
            const struct kernel_entry *entry = (const void *)at;
            const char *name = entry->name;
            int id = (int)scan_number(&name, 10);
            if (name != entry->name && !*name)
                *VECTOR_ADD(ids) = id;
            at += entry->size;
        }
    }
    if (fd >= 0)
        sys_close(fd);
}

void proc_list(int pid, id_vector *ids)
{
    list_numbers(proc_open(pid, 0, pid ? "task" : ""), ids);
}

void proc_list_descriptors(int pid, id_vector *ids)
{
    list_numbers(proc_open(pid, 0, pid ? "fd" : "self/fd"), ids);
}

bool proc_has_new_pids(struct pid_counter *counter)
{
    char text[128];
    proc_read(0, 0, "loadavg", &counter->file, text, sizeof text);
    const char *last = strrchr(text, ' ');
    uint64_t before = counter->last;
    if (last++)
        counter->last = scan_number(&last, 10);
    return counter->last != before || !before;
}

/* Without scheduler statistics, the file is missing or holds only zeros. */
bool proc_has_schedstat(void)
{
    char text[96];
    return proc_read(sys_pid(), 0, "schedstat", NULL, text, sizeof text) &&
           !text_starts_with(text, "0 0 0");
}

static void add_children(int pid, int tid, id_vector *pids, struct map *known)
{
    char text[32768];
    proc_read(pid, tid, "children", NULL, text, sizeof text);
    for (const char *at = text; *at; at += *at != 0) {
        int child = (int)scan_number(&at, 10);
        if (child && *at && map_intern(known, child, 0, pids->count + 1) > pids->count)
            *VECTOR_ADD(pids) = child;
    }
}

void proc_add_descendants(id_vector *pids)
{
    struct map known = {0};
    id_vector threads = {0};
    VECTOR_EACH(pid, pids)
        map_intern(&known, *pid, 0, 1);
    for (size_t i = 0; i < pids->count; i++) {
        proc_list(pids->items[i], &threads);
        VECTOR_EACH(tid, &threads)
            add_children(pids->items[i], *tid, pids, &known);
    }
    VECTOR_FREE(&threads);
    map_deinit(&known);
}

bool proc_catches(int pid, int number)
{
    char text[4096];
    proc_read(pid, 0, "status", NULL, text, sizeof text);
    const char *at = strstr(text, "SigCgt:");
    at = at ? next_field(at) : "";
    return scan_number(&at, 16) >> (number - 1) & 1;
}

bool proc_cpu_time(int pid, uint64_t *ns)
{
    struct kernel_time time;
    if (syscall(SYS_clock_gettime, PROCESS_CPU_CLOCK(pid), &time) != 0)
        return false;
    *ns = kernel_time_ns(time);
    return true;
}

uint64_t proc_busy_ns(void)
{
    /* user, nice, system, idle, iowait, irq and softirq */
    static const bool is_work[] = {true, true, true, false, false, true, true};
    char text[256];
    sys_read_text("/proc/stat", text, sizeof text);
    const char *at = text;
    uint64_t ticks = 0;
    for (size_t i = 0; i < COUNT_OF(is_work); i++) {
        at = next_field(at);
        ticks += is_work[i] * scan_number(&at, 10);
    }
    return ticks_to_ns(ticks);
}

uint64_t proc_memory_size(void)
{
    struct status_search search = {"MemTotal:", 0};
    lines_read("/proc/meminfo", look_for_key, &search);
    return (uint64_t)search.number * 1024;
}

long proc_setting(const char *name, long otherwise)
{
    AUTO_FREE char *path = alloc_printf("/proc/sys/kernel/%s", name);
    char text[32];
    sys_read_text(path, text, sizeof text);
    const char *digits = text + (text[0] == '-');
    long value = (long)scan_number(&digits, 10);
    return !text[0] ? otherwise : text[0] == '-' ? -value : value;
}

bool proc_raise_descriptor_limit(void)
{
    uint64_t limits[2];
    if (syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, limits) != 0 || limits[0] == limits[1])
        return false;
    limits[0] = limits[1];
    return syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, limits, NULL) == 0;
}

/* CPUs are listed from /proc/stat, since a board may have no /sys. */
static bool add_cpu(void *context, char *line)
{
    const char *number = line + strlen("cpu");
    if (!text_starts_with(line, "cpu"))
        return false;
    if (*number != ' ')
        *VECTOR_ADD((id_vector *)context) = (int)scan_number(&number, 10);
    return true;
}

void proc_list_cpus(id_vector *cpus)
{
    lines_read("/proc/stat", add_cpu, cpus);
    VECTOR_EXTEND(cpus, 1);
}

int proc_set_niceness(int niceness)
{
    /* The raw system call returns 20 - niceness, so that its result is never negative. */
    int before = 20 - (int)syscall(SYS_getpriority, PRIO_PROCESS, 0);
    syscall(SYS_setpriority, PRIO_PROCESS, 0, niceness);
    return before;
}
