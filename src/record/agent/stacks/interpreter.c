#include "record/agent/stacks/interpreter.h"

#include "base/macros.h"

/* The eval loop's stack frame size. It identifies the loop in cold code outside its symbol. */
static uintptr_t loop_frame_size;

/* Anchors each interpreted frame to the next native frame whose code is in [start, end) and, unless
 * `frame_size` is 0, which has that size. Returns how many such native frames there are. */
static size_t anchor_in_loops(struct agent_thread *thread, size_t first, size_t depth, size_t count,
                              uintptr_t start, uintptr_t end, uintptr_t frame_size)
{
    const uint64_t *frames = thread->frames;
    const uint64_t *sp = thread->stack_pointers;
    size_t loops = 0;
    for (size_t at = first; at + 1 < depth; at++) {
        if (frames[at] - start >= end - start || (frame_size && sp[at + 1] - sp[at] != frame_size))
            continue;
        if (at && !frame_size)
            __atomic_store_n(&loop_frame_size, (uintptr_t)(sp[at + 1] - sp[at]), __ATOMIC_RELAXED);
        if (loops < count)
            thread->interpreted[loops].anchor = (uintptr_t)sp[at];
        loops++;
    }
    return loops;
}

/* A call of the eval loop that has only just begun has no interpreted frame yet, and is skipped. */
static void find_anchors(const struct interpreter *interpreter, struct agent_thread *thread,
                         size_t depth, size_t count)
{
    uintptr_t start = interpreter->loop_start;
    uintptr_t end = interpreter->loop_end;
    size_t loops = anchor_in_loops(thread, 0, depth, count, start, end, 0);
    uintptr_t frame_size = __atomic_load_n(&loop_frame_size, __ATOMIC_RELAXED);
    if (loops > count)
        anchor_in_loops(thread, 1, depth, count, start, end, 0);
    else if (loops < count && frame_size)
        anchor_in_loops(thread, 0, depth, count, interpreter->code_start, interpreter->code_end,
                        frame_size);
}

/* Returns the anchor of the frames from `next` on; 0 if there is none. */
static inline uint64_t next_anchor(const struct interpreted_frame *next,
                                   const struct interpreted_frame *end)
{
    while (next < end && !next->anchor)
        next++;
    return next < end ? next->anchor : 0;
}

/* Interpreted frames whose anchor is in no native frame go at the root end of the stack. */
static size_t merge(struct agent_thread *thread, size_t depth, size_t count)
{
    const struct interpreted_frame *next = thread->interpreted;
    const struct interpreted_frame *const end = next + count;
    const uint64_t *sp = thread->stack_pointers;
    uint64_t *out = thread->joined;
    uint64_t anchor = next_anchor(next, end);
    for (size_t at = 0; at < depth; at++) {
        while (UNLIKELY(anchor < sp[at + 1]) && anchor >= sp[at] && at + 1 < depth && anchor) {
            do
                *out++ = next->frame;
            while (!next++->anchor);
            anchor = next_anchor(next, end);
        }
        *out++ = thread->native[at];
    }
    while (next < end)
        *out++ = next++->frame;
    thread->frames = thread->joined;
    return depth + count;
}

size_t interpreter_join(const struct interpreter *interpreter, struct agent_thread *thread,
                        size_t depth, bool interrupted, enum truncation *truncation)
{
    /* A truncated stack may have the interpreter in its missing part. */
    bool wanted = *truncation;
    for (size_t i = 0; i < depth && !wanted; i++)
        wanted = thread->frames[i] >= interpreter->code_start &&
                 thread->frames[i] < interpreter->code_end;
    thread->was_interpreted |= wanted;
    size_t count = wanted ? interpreter->capture(thread, interrupted) : 0;
    if (!count)
        return depth;
    if (thread->interpreted->anchor == ANCHOR_NEXT_LOOP)
        find_anchors(interpreter, thread, depth, count);
    depth = merge(thread, depth, count);
    if (depth > JOURNAL_MAX_DEPTH)
        *truncation = TRUNCATION_DEPTH;
    return LESSER(depth, JOURNAL_MAX_DEPTH);
}
