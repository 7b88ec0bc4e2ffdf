/* Merges an interpreter's frames into a native stack. Use between thread_enter() and
 * thread_leave(). Signal-safe. */
#pragma once

#include "record/agent/thread.h"

/* A result cached under a summary hash is trusted once it has been confirmed this many times. */
#define INTERPRETER_CONFIRMATIONS 3

struct interpreter {
    struct interpreter_code code;
    /* Fills thread->interpreted, leaf first, and returns the count. `interrupted` says that a
     * signal may have arrived while the thread was changing its frames. */
    size_t (*capture)(struct agent_thread *thread, bool interrupted);
    /* Returns a hash of those frames, several times faster than `capture`. It need not tell apart
     * copies of one piece of code that have had the same address. */
    uint64_t (*summarise)(struct agent_thread *thread);
};

/* Merges into the `depth` native frames of the last walk, and returns the new depth. */
size_t interpreter_join(const struct interpreter *interpreter, struct agent_thread *thread,
                        size_t depth, bool interrupted, enum truncation *truncation);
