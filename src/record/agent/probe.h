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
    /* See `look_around`. */
    void (*look_around)(void);
    /* The agent has gone quiet. From now on no thread may make a system call for the probe. */
    void (*withdraw)(void);
    /* On a thread whose signal found no room in the queue of pending ones. Signal-safe. */
    void (*queue_full)(void);
    /* Another profiler in the process is about to use an interface that serves only one, as CUPTI
     * does. */
    void (*make_way)(void);
};

/* A frame of a language that names its own. It must never change or be freed. */
struct named_frame {
    enum frame_kind kind;
    uint32_t line;
    size_t size;
    const char *text; /* the function, a NUL and the file */
};

/* A runtime that knows the frames of its own language. It sets either `interpreter`, or the other
 * members if it runs generated code. */
struct frame_provider {
    const struct interpreter *interpreter; /* see stacks/interpreter.h */
    /* Writes the calling thread's frames, leaf first, each as frame_of(). Returns how many, which
     * is 0 on a thread that runs no such code. Need not be signal-safe. */
    size_t (*capture)(uint64_t *frames, size_t capacity);
    /* Where `capture` cannot be called, these stand for generated code, and for a stack that
     * cannot be followed past it. */
    const struct named_frame *generated;
    enum truncation truncation;
};

/* No code has an address with this bit. */
#define NAMED_FRAME_BIT (1ULL << 62)

static inline uint64_t frame_of(const struct named_frame *frame)
{
    return (uintptr_t)frame | NAMED_FRAME_BIT;
}

/* What `test_end` needs. */
struct test_ticket {
    uint32_t id;
    uint32_t outer;
    bool was_skipped; /* for the caller to set */
};

/* Everything between `enter` and `leave` but `stack` is signal-safe, and together they preserve
 * errno. */
struct agent_api {
    size_t size;
    void (*add_probe)(const struct agent_probe *probe);
    uint64_t (*now)(void);
    /* Returns NULL if nothing can be recorded: do not call `leave` then. */
    struct agent_thread *(*enter)(void);
    void (*leave)(struct agent_thread *thread);
    /* These two return numbers that are good whenever `enter` returns the same thread. */
    uint32_t (*stack)(struct agent_thread *thread);
    uint32_t (*string)(struct agent_thread *thread, const char *text);
    void (*event)(struct agent_thread *thread, enum record_kind kind, uint64_t time_ns,
                  const uint64_t *fields, size_t count);
    void (*note)(struct agent_thread *thread, enum note_code code, uint64_t value,
                 const char *text);
    void (*count_loss)(struct agent_thread *thread, uint32_t events);

    /* Writes a resource event, filling in its test, and returns its sequence number. Handles are
     * reused at once: write a release before the real call, and an acquire after it. */
    uint64_t (*resource)(struct agent_thread *thread, enum record_kind kind, uint64_t time_ns,
                         uint64_t fields[RESOURCE_FIELDS]);

    /* The rest are called outside `enter` and `leave`. */

    void (*add_frame_provider)(const struct frame_provider *provider);
    /* `method` is NULL for a class as a whole; `parameters` may be NULL. The test is the calling
     * thread's, and that of the threads that it creates. It may end on any thread. */
    struct test_ticket (*test_begin)(const char *class_name, const char *method,
                                     const char *parameters);
    void (*test_end)(struct test_ticket ticket);
    /* Lets probes that have no hook of their own see what the program is doing. Call it before a
     * resource event, from ordinary code with no lock held. */
    void (*look_around)(void);
    /* `note`, for a caller that has nothing else to record. */
    void (*tell)(enum note_code code, uint64_t value, const char *text);

    /* `stack`, for events that come from loops. Between `enter` and `leave`. */
    uint32_t (*recurring_stack)(struct agent_thread *thread);
    /* Returns a SPAN_ID that no other range of the process has. */
    uint64_t (*new_range)(void);
    /* Whether `make_way` has been called, or would have been. */
    const bool *has_rival;
};
