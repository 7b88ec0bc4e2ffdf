/* The processes under observation, with their threads and the journal of their present image. */
#pragma once

#include "record/attach/attachment.h"

/* Stands for time that belongs to no process, as of interrupts on an idle CPU. */
#define NOBODY 0

struct task {
    int id;
    char name[PROC_NAME_SIZE];
    bool is_in_journal;
    uint64_t stack_top;
    int activity_file;
    /* For polling.c. */
    uint64_t cpu_ns;
    uint64_t used_ns;   /* between the last two looks */
    uint64_t owed_ns;   /* measured, and not yet given to a sample */
    uint64_t active_ns; /* when it was last seen to have run */
    uint64_t next_stat_ns;
    int time_file;
};

struct target {
    int pid;
    int parent;
    uint64_t birth;
    char name[PROC_NAME_SIZE];
    bool is_named;     /* by the user */
    bool is_bystander; /* a child from before the recording: not sampled, but its time is known */
    bool is_kernel;
    bool is_refused; /* by ptrace */
    bool is_abi_known;
    bool awaits_first_exec;
    bool is_gone;
    bool is_with_parent; /* its time is, since it is gone */
    uint64_t ended_ns;   /* when its first thread ended, or it was seen to be gone; or 0 */
    VECTOR(struct task) tasks;
    struct map task_index;

    /* Its CPU clock, and that of the children that it has waited for. */
    uint64_t cpu_ns;
    uint64_t reaped_ns;
    uint64_t reaped_as_of_ns; /* its clock when that was read */
    uint64_t earlier_ns;      /* the sum of both before it was watched */
    /* For polling.c. */
    uint64_t polled_ns;
    uint64_t active_ns;
    uint64_t unexplained_ns;
    uint64_t next_scan_ns;
    bool has_one_thread;

    /* The image. */
    uint32_t image; /* counts execs */
    bool is_forked;
    uint64_t layout;
    uint64_t start_ns;
    uint64_t start_cpu_ns;
    uint64_t sampled_ns;
    char *command; /* as IMAGE_COMMAND has it; NULL until it has been read */
    size_t command_size;
    struct space space;
    struct journal *journal; /* NULL until there is something to say */
    struct journal_writer writer;
    int writing_for; /* the thread that the stream is with */
};

struct target *targets_find(const struct attachment *attachment, int pid);

/* Adds a process that was there before the recording, or else is taken to have started at
 * `start_ns`. What /proc no longer has of it stays unknown. */
struct target *targets_add(struct attachment *attachment, int pid, uint64_t start_ns);

/* Adds the child of a fork, without asking /proc. */
struct target *targets_add_child(struct attachment *attachment, struct target *parent, int pid,
                                 uint64_t time_ns);

void targets_remove(struct attachment *attachment, struct target *target,
                    enum journal_ending ending);

/* Ends the image and begins the next. */
void target_exec(struct attachment *attachment, struct target *target, const char *name,
                 uint64_t time_ns);

/* Whether `stat` is of a later image than the one that is known. */
bool target_has_execed(struct target *target, const struct proc_stat *stat);

/* Call this early, since it must come from /proc. */
void target_read_command(struct target *target);

/* Opens the image's journal if need be. Returns NULL if there can be none. */
struct journal_writer *target_writer(struct attachment *attachment, struct target *target);

/* These pointers last until a task is added or removed. A new task has no name. */
struct task *target_find_task(const struct target *target, int tid);
struct task *target_task(struct target *target, int tid);
void target_remove_task(struct target *target, int tid);
void target_name_task(struct target *target, struct task *task, const char *name);
