/* What the parts of attach/ share. */
#pragma once

#include "record/attach/attach.h"
#include "record/attach/kernel_names.h"
#include "record/attach/stops.h"
#include "record/attach/walker.h"

struct attachment;

/* One way to sample. Any function but `tick` may be NULL. */
struct sampler {
    /* On the sampling thread. Returns the time of the first tick, as `tick` does of the next. */
    uint64_t (*start)(struct attachment *attachment);
    uint64_t (*tick)(struct attachment *attachment);
    /* Takes in what has happened since the last tick, before a stop is read and at the end. */
    void (*catch_up)(struct attachment *attachment);
    /* Writes the samples that have waited for a stop. `stack` is NULL if it never came. */
    void (*stopped)(struct attachment *attachment, struct stop *stop,
                    const struct user_stack *stack);
    void (*close)(struct attachment *attachment);
};

struct attachment {
    struct attach_options options;
    const struct sampler *sampler;
    void *state; /* the sampler's own */
    enum journal_sampler kind;
    uint64_t period_ns; /* as it is now: a machine that cannot keep up gets a longer one */
    bool counts_time;   /* CPU clocks are read, to find what the samples miss */
    bool has_refusal;
    bool has_foreigner;
    bool was_throttled;
    VECTOR(char *) notes; /* until there is a recording */
    struct journal_writer *launcher_writer;

    const char *directory;
    struct journal_header *launcher;
    id_vector cpus;
    size_t named_count; /* of the options' processes; their descendants follow */
    int own_pid;
    int child;
    uint64_t start_ns;
    uint64_t asleep_ns; /* when the sampling thread last went to sleep */
    uint64_t now_ns;    /* and when it woke */
    bool is_root;
    bool is_over;
    bool suspension; /* is due, as soon as no thread is traced */

    VECTOR(struct target *) targets;
    struct map target_index;
    size_t open_journals;
    uint64_t ended_cpu_ns; /* of the targets that are gone; see cpu_accounting.c */
    uint64_t start_busy_ns;
    uint64_t start_own_ns;

    struct map nodes; /* these two hold what the journals have defined, within a bound */
    struct map names;
    struct kernel_names kernel;
    struct stops stops;
    struct attach_summary summary;
    struct walker *walker;
};

/* Says once how sampling differs from what the user would assume. */
void attachment_note(struct attachment *attachment, const char *format, ...) PRINTF_LIKE(2);

/* Whether the recording is of running processes, and so ends when the sampling does. */
static inline bool attachment_is_whole_recording(const struct attachment *attachment)
{
    return attachment->options.scope == ATTACH_PROCESSES ||
           attachment->options.scope == ATTACH_SYSTEM;
}

static inline bool attachment_has_all(const struct attachment *attachment)
{
    return attachment->options.scope == ATTACH_SYSTEM;
}
