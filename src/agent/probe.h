/* How probes and the agent meet. A probe in a library of its own finds the agent's table under
 * the name AGENT_API_SYMBOL. Members are only ever added, at the end. */
#pragma once

#include "journal/format.h"

#include <stddef.h>

#define AGENT_API_SYMBOL "stackfall_agent_v1"

/* Any of these may be NULL. */
struct agent_probe {
    /* On the thread concerned, also around an exec. Signal-safe. */
    void (*thread_begin)(void);
    void (*thread_end)(void);
    /* The image is about to end, perhaps from a signal handler. Must return in bounded time. */
    void (*flush)(void);
    /* In a forked child, before thread_begin. The parent's threads and timers are gone. */
    void (*forked)(void);
};

/* Everything between `enter` and `leave` is signal-safe, and together they preserve errno. */
struct agent_api {
    size_t size;
    void (*add_probe)(const struct agent_probe *probe);
    uint64_t (*now)(void);
    /* Returns NULL if nothing can be recorded: do not call `leave` then. */
    struct agent_thread *(*enter)(void);
    void (*leave)(struct agent_thread *thread);
    /* These two return numbers that are good until `leave`. */
    uint32_t (*stack)(struct agent_thread *thread);
    uint32_t (*string)(struct agent_thread *thread, const char *text);
    void (*event)(struct agent_thread *thread, enum record_kind kind, uint64_t time_ns,
                  const uint64_t *fields, size_t count);
    void (*note)(struct agent_thread *thread, enum note_code code, uint64_t value,
                 const char *text);
    void (*count_loss)(struct agent_thread *thread, uint32_t events);
};
