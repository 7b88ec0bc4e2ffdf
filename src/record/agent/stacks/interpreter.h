/* Puts an interpreter's frames in their places among the native ones. Use between thread_enter()
 * and thread_leave(). Signal-safe. */
#pragma once

#include "record/agent/thread.h"

/* For a frame that has a call of the loop to itself, at no known address. */
#define ANCHOR_NEXT_LOOP 1

/* What a summary stands for is relied on once it has come out the same this many more times. */
#define INTERPRETER_CONFIRMATIONS 3

struct interpreter {
    uintptr_t code_start; /* of its module */
    uintptr_t code_end;
    uintptr_t loop_start; /* of the function that runs frames */
    uintptr_t loop_end;
    /* Fills thread->interpreted, leaf first, and returns the count. `interrupted` says that the
     * thread may be in the middle of changing them. */
    size_t (*capture)(struct agent_thread *thread, bool interrupted);
    /* A hash of the same frames, several times faster. It need not tell apart copies of one piece
     * of code that have had the same address. */
    uint64_t (*summarise)(struct agent_thread *thread);
};

/* Adds to the `depth` frames of the last walk, and returns the new depth. */
size_t interpreter_join(const struct interpreter *interpreter, struct agent_thread *thread,
                        size_t depth, bool interrupted, enum truncation *truncation);
