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
    ATTACH_HANDED_OVER, /* processes that their agents have recorded so far; see attach_add() */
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
    bool child_lacks_agent; /* for certain */
    enum attach_method method;
    struct attach_event event;
    uint64_t period_ns;
    uint32_t stack_copy; /* bytes */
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
        uint64_t ns; /* 0 from the end of the list on */
    } busiest[ATTACH_BUSIEST];
};

/* Is told of each awaited signal, and every so often of none. Returns whether to stop. */
typedef bool attach_listener(void *context, const siginfo_t *signal);

/* Chooses the sampler, and makes sure that it is allowed. Returns NULL, with an error that names
 * the setting in the way. Nothing is sampled yet. */
struct attachment *attach_open(const struct attach_options *options, struct error *error);

/* The first way in which it falls short of the options; or NULL. */
const char *attach_first_note(const struct attachment *attachment);

/* Gives it the recording, and says there and on stderr what differs from the options. The launcher
 * holds the limits. */
void attach_begin(struct attachment *attachment, const char *directory,
                  struct journal_writer *launcher);

/* Samples until the listener says so, a limit is reached, or the named processes have ended.
 * `child` is this process's own, or 0: it is never waited for. The awaited signals must be blocked.
 * When this returns, no thread is traced any more. */
void attach_run(struct attachment *attachment, int child, const sigset_t *awaited,
                attach_listener *listener, void *context);

/* Stops this process by SIGTSTP, which must be blocked. While it samples beside a child, that is
 * done only for a SIGTSTP that it sends to itself; the listener gets the others. */
void attach_suspend(void);

/* For the listener of ATTACH_HANDED_OVER: samples one more process, unless it does already. */
bool attach_add(struct attachment *attachment, int pid, struct error *error);

/* `summary` may be NULL. */
void attach_close(struct attachment *attachment, struct attach_summary *summary);
