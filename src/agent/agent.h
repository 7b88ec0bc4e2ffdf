/* The agent's state for the whole process. */
#pragma once

#include "agent/probe.h"
#include "base/macros.h"
#include "journal/file.h"

struct agent {
    bool started;         /* this outlives a failure to record, and ends if the agent goes quiet */
    bool paused;          /* by the program */
    bool perf_is_safe;    /* though a seccomp filter may be in force */
    bool has_cupti_rival; /* another profiler in the process has called CUPTI */
    int pid;
    /* True in this process, where the kernel clears it for a child; and otherwise never. */
    const bool *is_original;
    size_t page_size;
    uint64_t period_ns; /* of CPU sampling, or 0 */
    uint64_t context_entry;
    struct journal journal; /* its header is NULL if this image is not recorded */
};

extern struct agent agent;

/* Defined among the probes: starts those that are linked into the agent. */
void agent_start_builtin_probes(char **environment);

/* The rest is signal-safe. */

/* False in a vfork child, which shares this memory and must not change it, and in the child of
 * a bare fork system call, which has none of the journal's mappings. */
bool agent_owns_process(void);

/* Whether this is known to be the latter. */
bool agent_is_in_copy(void);

static inline bool agent_is_recording(void)
{
    return agent.journal.header && (LIKELY(*agent.is_original) || agent_owns_process()) &&
           !journal_stopped(&agent.journal);
}

static inline bool agent_is_paused(void)
{
    return __atomic_load_n(&agent.paused, __ATOMIC_RELAXED);
}

uint64_t agent_now(void);

/* Records a note from outside thread_enter(). `text` may be NULL. */
void agent_note(enum note_code code, uint64_t value, const char *text);

void agent_add_probe(const struct agent_probe *probe);
void agent_notify_probes(size_t hook_offset);
#define AGENT_NOTIFY_PROBES(hook) agent_notify_probes(offsetof(struct agent_probe, hook))
