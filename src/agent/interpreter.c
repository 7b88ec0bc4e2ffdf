#include "agent/interpreter.h"

#include "base/macros.h"

const struct interpreter *interpreter_present;

/* A compiler moves a function's cold code out of its symbol, but the size of its frame stays. */
static uintptr_t loop_frame_size;

struct placing {
    const struct interpreter *interpreter;
    const uint64_t *frames;
    const uint64_t *stack_pointers;
    size_t depth;
    bool counts_cold_loops;
};

static bool is_in_interpreter(const struct interpreter *interpreter, uint64_t frame)
{
    return frame >= interpreter->code_start && frame < interpreter->code_end;
}

static bool is_loop(const struct placing *placing, size_t at)
{
    const struct interpreter *interpreter = placing->interpreter;
    uint64_t frame = placing->frames[at];
    if (at + 1 == placing->depth || !is_in_interpreter(interpreter, frame))
        return false;
    uintptr_t size = (uintptr_t)(placing->stack_pointers[at + 1] - placing->stack_pointers[at]);
    uintptr_t usual = __atomic_load_n(&loop_frame_size, __ATOMIC_RELAXED);
    if (frame < interpreter->loop_start || frame >= interpreter->loop_end)
        return placing->counts_cold_loops && size == usual;
    if (at && !usual)
        __atomic_store_n(&loop_frame_size, size, __ATOMIC_RELAXED);
    return true;
}

/* Returns the first native frame to look at: a loop that has only just begun has no frame yet. */
static size_t compare_loops(struct placing *placing, size_t wanted)
{
    size_t loops = 0;
    for (size_t at = 0; at < placing->depth; at++)
        loops += is_loop(placing, at);
    placing->counts_cold_loops = loops < wanted;
    return loops > wanted && is_loop(placing, 0);
}

/* Returns the index of the native frame that runs the anchor's frames, or else the depth. */
static size_t find_runner(const struct placing *placing, size_t at, uintptr_t anchor)
{
    const uint64_t *sp = placing->stack_pointers;
    for (; at + 1 < placing->depth; at++)
        if (anchor == ANCHOR_NEXT_LOOP ? is_loop(placing, at)
                                       : anchor >= sp[at] && anchor < sp[at + 1])
            return at;
    return placing->depth;
}

/* Replaces each anchor with the number of native frames that come before its frame. */
static void place(struct placing *placing, struct interpreted_frame *frames, size_t count)
{
    size_t from = frames->anchor == ANCHOR_NEXT_LOOP ? compare_loops(placing, count) : 0;
    for (size_t first = 0, last = 0; last < count; last++) {
        if (!frames[last].anchor && last + 1 < count)
            continue;
        size_t runner = find_runner(placing, from,
                                    frames[last].anchor ? frames[last].anchor : ANCHOR_NEXT_LOOP);
        for (; first <= last; first++)
            frames[first].anchor = runner;
        from = runner + 1;
    }
}

size_t interpreter_join(const struct interpreter *interpreter, struct agent_thread *thread,
                        size_t depth, bool interrupted, enum truncation *truncation)
{
    uint64_t *frames = thread->frames;
    /* A stack that is cut short may have an interpreter beyond the cut. */
    bool wanted = *truncation;
    for (size_t i = 0; i < depth && !wanted; i++)
        wanted = is_in_interpreter(interpreter, frames[i]);
    thread->was_interpreted = wanted;
    size_t count = wanted ? interpreter->capture(thread, interrupted) : 0;
    if (!count)
        return depth;
    place(&(struct placing){interpreter, frames, thread->stack_pointers, depth},
          thread->interpreted, count);

    size_t total = depth + count;
    for (size_t to = total; count && to--;) {
        const struct interpreted_frame *next = &thread->interpreted[count - 1];
        bool is_native = next->anchor < depth;
        uint64_t frame = is_native ? frames[--depth] : next->frame;
        count -= !is_native;
        if (to < JOURNAL_MAX_DEPTH)
            frames[to] = frame;
    }
    if (total > JOURNAL_MAX_DEPTH)
        *truncation = TRUNCATION_DEPTH;
    return LESSER(total, JOURNAL_MAX_DEPTH);
}
