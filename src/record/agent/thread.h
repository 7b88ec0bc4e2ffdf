/* What the agent keeps for a thread. A finished thread's state, with its stream and caches, goes
 * to the next new thread. Every function here is signal-safe unless it says otherwise. */
#pragma once

#include "record/agent/agent.h"
#include "record/agent/stacks/definitions.h"

#define THREAD_NAME_SIZE 16
#define THREAD_MAX_RANGES 128
#define THREAD_TEXT_SIZE 8192
#define THREAD_MOST_DEFERRED_NS 100000000
#define THREAD_STACK_SIZE (256 * 1024UL)

/* Memory from `readable` up to `top` is the thread's stack. It may go on down to `limit`. */
struct stack_extent {
    uintptr_t limit;
    uintptr_t readable;
    uintptr_t top;
    bool holds_others; /* such as a coroutine's */
};

struct interpreted_frame {
    uint64_t frame;
    /* On the outermost of the frames that one native frame runs: an address within that. */
    uintptr_t anchor;
};

/* Those of stackfall.h. */
struct open_ranges {
    size_t depth;
    struct open_range {
        uint64_t id;
        struct test_ticket ticket;
    } open[THREAD_MAX_RANGES];
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): what is always used comes first */
struct agent_thread {
    uint32_t slot;
    bool busy;          /* recording: a signal handler must leave this state alone */
    bool borrowed;      /* until thread_leave(), by a thread that has none of its own */
    bool announced;     /* the stream knows whose records these are */
    bool is_stale;      /* the parent's, from a fork that interrupted its use */
    const void *holder; /* the address of thread_current on the thread that uses it */
    int saved_errno;
    int *own_errno;
    unsigned exit_rounds;
    uint32_t deferred_cpu_ns; /* of samples that came while busy */
    char name[THREAD_NAME_SIZE];
    struct stack_extent stack;
    /* From the creating thread to the new one. */
    void *routine;
    void *argument;
    size_t stack_size;
    uint32_t test;

    /* The sampler's, here so that another thread can stop them. Each is 0 if there is none. */
    int timer; /* 1 + its ID */
    void *perf_clock;
    bool has_had_perf_clock;

    struct sampled_stack last_sample; /* its flags are 0 if it was lost */
    struct journal_writer writer;
    struct open_ranges ranges;
    /* Of the last walk. */
    bool was_interpreted; /* the interpreter was asked for its frames */
    uint64_t *frames;     /* one of the next two */
    uint64_t native[JOURNAL_MAX_DEPTH];
    uint32_t steps_generation; /* of the modules */
    size_t steps_used;
    struct quick_step steps[JOURNAL_MAX_DEPTH];
    uint64_t joined[2 * JOURNAL_MAX_DEPTH];
    uint64_t stack_pointers[JOURNAL_MAX_DEPTH + 1]; /* only if there is an interpreter */
    struct interpreted_frame interpreted[JOURNAL_MAX_DEPTH];
    char text[THREAD_TEXT_SIZE]; /* room to put a name together */
    struct definitions definitions;
};

/* NULL on a thread that the agent did not see start. */
extern __thread struct agent_thread *thread_current;

/* Both return the state for the calling thread, to be passed to thread_begin(); or NULL.
 * `arguments` is the process's argv, which lies above the main thread's frames. Not signal-safe. */
struct agent_thread *threads_start(char **arguments);
struct agent_thread *threads_forked(void);

/* For a child, before its journal is made. If a signal handler has forked, it may return into the
 * midst of the agent's work on the parent's journal. That work is left to end without effect. */
void threads_disarm_interrupted(void);

/* These go around system calls that the agent makes outside thread_enter(), so that it can wait for
 * them when it goes quiet. If the first returns false, it has: do not call the second. */
bool threads_begin_work(void);
void threads_end_work(void);

/* Whether any other thread is between those, or recording. */
bool threads_are_at_work(void);

/* Visits every state, in use or not. */
void threads_visit(void (*visit)(struct agent_thread *thread));

struct agent_thread *thread_claim(void);
void thread_release(struct agent_thread *thread);

/* Tells `thread` where its stack is: `size` bytes that end just above `top`. */
void thread_set_stack(struct agent_thread *thread, uintptr_t top, uint64_t size);

/* Makes `thread` the calling thread's state until that ends, and starts the probes on it.
 * Not signal-safe. */
void thread_begin(struct agent_thread *thread);

/* Brackets any recording, and preserves errno. Returns NULL if nothing can be recorded. */
struct agent_thread *thread_enter(void);
void thread_leave(struct agent_thread *thread);

/* One that has been busy for longer was taken out of the agent by a handler's longjmp. From then
 * on it borrows a state for each event. */
static inline bool thread_is_inside(const struct agent_thread *thread)
{
    return thread->busy && thread->deferred_cpu_ns < THREAD_MOST_DEFERRED_NS;
}

/* thread_enter() and thread_leave(), with the usual case inline. */
static inline struct agent_thread *thread_enter_quickly(void)
{
    struct agent_thread *thread = thread_current;
    if (UNLIKELY(!thread || thread->busy || !thread->announced || !agent_is_recording()))
        return thread_enter();
    thread->busy = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->saved_errno = *thread->own_errno;
    return thread;
}

static inline void thread_leave_quickly(struct agent_thread *thread)
{
    if (UNLIKELY(thread->borrowed || __atomic_load_n(&thread->deferred_cpu_ns, __ATOMIC_RELAXED))) {
        thread_leave(thread);
        return;
    }
    *thread->own_errno = thread->saved_errno;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread->busy = false;
}

/* Between enter and leave: records the thread's name, if it has changed. */
void thread_update_name(struct agent_thread *thread);

/* The agent's own stack for this thread, of THREAD_STACK_SIZE bytes. */
static inline void *thread_own_stack(struct agent_thread *thread)
{
    return (char *)thread - THREAD_STACK_SIZE;
}

/* For signal handlers, which may have been given very little stack. Other signals must be
 * blocked: the kernel would not know that an alternate stack of the program's is in use. */
void thread_call_on_own_stack(struct agent_thread *thread, void (*function)(void *),
                              void *argument);
