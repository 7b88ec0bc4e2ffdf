/* The state of a sampling session, shared by all files in attach/. */
#pragma once

#include "record/attach/attach.h"
#include "record/attach/kernel_names.h"
#include "record/attach/stack_writer.h"
#include "record/attach/stops.h"

struct attachment;

/* One way to sample. Any function but `tick` may be NULL. */
struct sampler {
    /* Runs on the sampling thread. Returns the time of the first tick; `tick` returns the next. */
    uint64_t (*start)(struct attachment *attachment);
    uint64_t (*tick)(struct attachment *attachment);
    /* Reads the events since the last tick. Called before a stop is read, and at the end. */
    void (*catch_up)(struct attachment *attachment);
    /* Writes the samples that were waiting for a ptrace stop. `stack` is NULL if there is none. */
    void (*stopped)(struct attachment *attachment, struct stop *stop,
                    const struct user_stack *stack);
    void (*close)(struct attachment *attachment);
};

struct attachment {
    struct attach_options options;
    const struct sampler *sampler;
    void *state; /* the sampler's own */
    enum journal_sampler kind;
    uint64_t period_ns; /* current; lengthened if the machine cannot keep up */
    bool counts_time;   /* CPU clocks are read, to find what the samples miss */
    bool noted_refusal;
    bool noted_foreign_abi;
    bool was_throttled;
    VECTOR(char *) notes; /* held back until attach_begin() */
    struct journal_writer *launcher_writer;

    const char *directory;
    struct journal_header *launcher;
    id_vector cpus;
    size_t named_count; /* options.pids has this many named by the user, then descendants */
    int own_pid;
    int child;
    uint64_t start_ns;
    uint64_t asleep_ns; /* when the sampling thread last went to sleep */
    uint64_t now_ns;    /* and when it woke */
    bool is_root;
    bool is_over;
    bool suspension; /* suspend this process as soon as no thread is traced */

    VECTOR(struct target *) targets;
    struct map target_index;
    size_t open_journals;
    uint64_t ended_cpu_ns; /* of the removed targets; see cpu_accounting.c */
    uint64_t start_busy_ns;
    uint64_t start_own_ns;

    struct definitions_cache defined;
    struct kernel_names kernel;
    struct stops stops;
    struct attach_summary summary;
    struct walker *walker;
};

/* Tells the user, on stderr and in the report, how sampling differs from what they would expect. */
void attachment_note(struct attachment *attachment, const char *format, ...) PRINTF_LIKE(2);

/* Whether the targets were running already (-p or -a), so that the recording ends with sampling. */
static inline bool attachment_is_whole_recording(const struct attachment *attachment)
{
    return attachment->options.scope == ATTACH_PROCESSES ||
           attachment->options.scope == ATTACH_SYSTEM;
}

static inline bool attachment_has_all(const struct attachment *attachment)
{
    return attachment->options.scope == ATTACH_SYSTEM;
}
