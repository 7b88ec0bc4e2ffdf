/* The agent's state for the whole process. */
#pragma once

#include "base/macros.h"
#include "journal/file.h"
#include "record/agent/probe.h"

struct module;

/* A probe, or the part of one, that is linked into the agent. Any member may be NULL. */
struct builtin_probe {
    void (*start)(char **environment);
    void (*before_main)(char *const *initial); /* the first point at which `environ` may change */
    /* The module is about to enter the table of modules. Signal-safe; may come before `start`. */
    void (*watch_module)(struct module *module);
    /* Called when code at `caller` looks up `name` with dlsym() in a specific library. Returns a
     * substitute for the symbol, or NULL. */
    void *(*watch_lookup)(void *library, const char *name, const void *caller);
};

struct agent {
    bool started;      /* stays true if recording fails; cleared when a sandbox stops the agent */
    bool paused;       /* by the program */
    bool perf_is_safe; /* perf_event_open is safe even if a seccomp filter is in force */
    bool has_rival;    /* another profiler in the process wants an interface that a probe uses */
    int pid;
    /* Points to true on a MADV_WIPEONFORK page, which a child sees as false; else always false. */
    const bool *is_original;
    const char *program; /* a copy of argv[0] */
    const char *title;   /* where argv[0] was at the start, or NULL */
    size_t page_size;
    uint64_t period_ns; /* of CPU sampling, or 0 */
    uint64_t context_entry;
    struct journal journal; /* its header is NULL if this image is not recorded */
    const struct builtin_probe *builtins;
    const struct builtin_probe *builtins_end;
};

extern struct agent agent;

/* Loops over the built-in probes that have this member. */
#define AGENT_EACH_BUILTIN(probe, member)                                                   \
    for (const struct builtin_probe *probe = agent.builtins; (probe) != agent.builtins_end; \
         (probe)++)                                                                         \
        if ((probe)->member)

/* Starts recording, if the environment asks for it. `probes` must stay valid for good. */
void agent_load(const struct builtin_probe *probes, size_t count, char **arguments,
                char **environment);
void agent_before_main(char **environment);

/* The rest is signal-safe. */

/* False in a vfork child, which shares this memory and must not change it, and in the child of
 * a bare fork system call, which has none of the journal's mappings. */
bool agent_owns_process(void);

/* Whether this is known to be the child of a bare fork system call. */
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
