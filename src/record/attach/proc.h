/* Asks /proc about other processes. A `tid` of 0 means the process as a whole. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

#define PROC_NAME_SIZE 32
#define PROC_PATH_SIZE 96

struct proc_stat {
    char name[PROC_NAME_SIZE];
    char state;
    bool is_kernel;
    bool is_exiting;
    int parent;
    int cpu; /* where it last ran */
    uint32_t threads;
    uint64_t birth;
    uint64_t cpu_ns;    /* this and reaped_ns have a resolution of 10 ms */
    uint64_t reaped_ns; /* of the children that it has waited for */
    uint64_t layout;    /* a hash of where code and stack start, which exec changes; or 0 */
};

typedef VECTOR(int) id_vector;

const char *proc_path(char path[PROC_PATH_SIZE], int pid, int tid, const char *name);
int proc_open(int pid, int tid, const char *name);

/* Reads the start of a file, ends it with a NUL, and returns its size. If `kept` is not NULL, it
 * holds the descriptor between calls; it starts as 0, and proc_release() closes it. */
size_t proc_read(int pid, int tid, const char *name, int *kept, char *buffer, size_t capacity);
void proc_release(int *kept);

bool proc_read_stat(int pid, int tid, int *kept, struct proc_stat *stat);

#define PROC_READY (-2)   /* running, or waiting for a CPU */
#define PROC_NO_CALL (-1) /* asleep, but not in a system call */
#define PROC_ASLEEP (-3)  /* or gone; the kernel does not say where */

/* Returns one of the values above, or the number of the system call in which the thread sleeps.
 * Much cheaper than proc_read_stat(), which is the fallback. */
long proc_activity(int pid, int tid, int *kept);

/* The first number after `key`, such as "TracerPid:", in the status file; or -1. */
long proc_status_number(int pid, int tid, const char *key);

/* Lists a process's threads; for 0, all processes. */
void proc_list(int pid, id_vector *ids);

/* A zeroed one is ready; proc_release() closes its file. */
struct pid_counter {
    uint64_t last;
    int file;
};

/* Whether a process or a thread may have started on this machine since the last call. */
bool proc_has_new_pids(struct pid_counter *counter);

/* Whether each thread's `schedstat` has its exact CPU time, and its time in the run queue. */
bool proc_has_schedstat(void);

/* Adds the descendants of the processes in the list, each after its parent. */
void proc_add_descendants(id_vector *pids);

/* Whether the process has a handler for a signal up to 64. */
bool proc_catches(int pid, int number);

/* Lists a process's open descriptors; for 0, this one's. */
void proc_list_descriptors(int pid, id_vector *ids);

/* Lists the CPUs that are online: at least one. */
void proc_list_cpus(id_vector *cpus);

/* The CPU time of all the process's threads, past and present. Fails once it has been reaped. */
bool proc_cpu_time(int pid, uint64_t *ns);

/* The busy time of all CPUs together, to a hundredth of a second. */
uint64_t proc_busy_ns(void);

/* The machine's memory, in bytes; or 0. */
uint64_t proc_memory_size(void);

/* A number from /proc/sys/kernel, or `otherwise`. */
long proc_setting(const char *name, long otherwise);

/* Raises this process's soft limit to the hard one. Returns false if it cannot go higher. */
bool proc_raise_descriptor_limit(void);

#define PROC_LEAST_NICE (-20)

/* Sets this thread's niceness, if permitted, and returns the old value. The recorder needs priority
 * because the machines that most need a profile have no CPU time to spare. */
int proc_set_niceness(int niceness);

static inline bool proc_has_ended(const struct proc_stat *stat)
{
    return stat->state == 'Z' || stat->state == 'X';
}
