/* How each image ended, from what it, its parent and the launcher recorded. */
#pragma once

#include "model/event.h"
#include "model/frames.h"

#define REMEMBERED_FAULTS 4

enum culprit {
    CULPRIT_PROGRAM,
    CULPRIT_AGENT,
    CULPRIT_CUDA_PROBE,
    CULPRIT_CUPTI,
};

struct process {
    const struct image *image;
    bool selected; /* an image of a program, and within the filter */
    bool replaced; /* by an image that is in the recording */
    bool launched; /* it is, or became, the program that the launcher started */
    char *command;

    enum journal_ending ending; /* ENDING_UNKNOWN while it runs, and after an unwitnessed SIGKILL */
    int ending_value;
    bool core_dumped;
    uint64_t start_ns; /* since the recording's start */
    uint64_t end_ns;   /* or the time of its last event */
    uint64_t last_event_ns;
    const char *unrecorded_exec; /* the program that it became, if that is not in the recording */

    /* The signal that ended it, or the fault from whose handler it ended. */
    struct signal_report crash;
    enum culprit culprit;
    bool uses_cupti;
    bool has_ranges;
    bool has_opencl; /* a loader was in it */
    bool uses_opencl;
    bool was_paused;
    bool left_cuda;      /* to another profiler, so that later frees were not seen */
    unsigned other_load; /* of a launcher: the percentage of its CPUs that other work took */
    bool follows_heap;
    uint64_t heap_interval; /* the bytes that a sample stands for, or 0 if it is exact */

    uint64_t samples;
    uint64_t sampled_ns;
    uint64_t unsampled_ns;

    /* Evidence. */
    struct signal_report faults[REMEMBERED_FAULTS]; /* handled ones, the latest first */
    uint32_t exit_stack;
    uint32_t exec_path;
};

struct unrecorded_child {
    uint32_t program; /* string, or 0 */
    bool was_killed;  /* perhaps before the agent could start */
};

struct processes {
    struct recording *recording;
    VECTOR(struct process) all; /* one for each image, in the same order */
    VECTOR(struct event) children;
    VECTOR(struct unrecorded_child) unrecorded_children;
    uint64_t launched_cpu_ns; /* the kernel's count for all that launchers waited for, or watched */
    const struct process *attachment; /* the launcher, if it recorded running processes */
};

void processes_init(struct processes *processes, struct recording *recording);
void processes_deinit(struct processes *processes);
void processes_observe(struct processes *processes, const struct event *event);
void processes_finish(struct processes *processes);

typedef VECTOR(const char *) name_list;

/* Adds the programs that were started and not recorded; "" for one whose name is not known. */
void processes_list_unrecorded(const struct processes *processes, bool with_children,
                               bool with_killed, name_list *programs);

/* From the start of the first image of its process. */
uint64_t process_lifetime(const struct processes *processes, const struct process *process);

/* Whether it died in a way that a user would call a crash. */
bool process_crashed(const struct process *process);
