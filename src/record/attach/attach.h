/* Samples processes from outside, with perf events or ptrace, into the journals that the agent
 * would write. docs/architecture.md tells how. */
#pragma once

#include "base/error.h"
#include "journal/writer.h"
#include "record/attach/proc.h"

#include <signal.h>

#define ATTACH_DEFAULT_STACK_COPY 32768
#define ATTACH_LARGEST_STACK_COPY 65528
#define ATTACH_BUSIEST 5

enum attach_scope {
    ATTACH_CHILD, /* a program that this process is about to start */
    ATTACH_PROCESSES,
    ATTACH_SYSTEM,
    ATTACH_HANDED_OVER, /* taken over from their agents; see attach_add() */
};

enum attach_method {
    ATTACH_ANY_WAY,
    ATTACH_BY_PERF,
    ATTACH_BY_PTRACE,
};

struct attach_event {
    bool counts_cycles;
    bool without_user;
    bool without_kernel;
};

struct attach_options {
    enum attach_scope scope;
    id_vector pids;
    bool child_lacks_agent; /* the agent is known not to load in the child */
    enum attach_method method;
    struct attach_event event;
    uint64_t period_ns;
    uint32_t stack_copy; /* bytes */
    bool is_quiet;       /* notes are only journalled */
};

struct attach_summary {
    enum journal_sampler sampler;
    uint64_t samples;
    uint64_t complete;
    uint64_t sampled_ns;
    uint64_t elapsed_ns;
    uint64_t own_cpu_ns;
    struct busy_process {
        int pid;
        char name[PROC_NAME_SIZE];
        uint64_t ns; /* 0 in unused entries, which come last */
    } busiest[ATTACH_BUSIEST];
};

/* Called with each awaited signal, and periodically with NULL. Returns whether to stop sampling. */
typedef bool attach_listener(void *context, const siginfo_t *signal);

/* Chooses the sampler and checks that it is permitted, but samples nothing yet. On failure returns
 * NULL, with an error that names the setting that forbids it. */
struct attachment *attach_open(const struct attach_options *options, struct error *error);

/* Returns the first note on how sampling falls short of the options; or NULL. */
const char *attach_first_note(const struct attachment *attachment);

/* Sets the recording to write to, and prints and journals the notes so far. The header of the
 * launcher's journal holds the recording's limits. */
void attach_begin(struct attachment *attachment, const char *directory,
                  struct journal_writer *launcher);

/* Samples until the listener returns true, a limit is reached, or the named processes have ended.
 * `child` is this process's own child, which is never reaped here; or 0. The awaited signals must
 * be blocked. On return, no thread is traced any more. */
void attach_run(struct attachment *attachment, int child, const sigset_t *awaited,
                attach_listener *listener, void *context);

/* Suspends this process with SIGTSTP, which must be blocked. If attach_run() has a child, it calls
 * this only for a SIGTSTP that this process sent itself, and passes others to the listener. */
void attach_suspend(void);

/* For the listener, with ATTACH_HANDED_OVER: starts sampling `pid`, unless it is already. */
bool attach_add(struct attachment *attachment, int pid, struct error *error);

/* `summary` may be NULL. */
void attach_close(struct attachment *attachment, struct attach_summary *summary);
