#include "record/agent/stacks/interpreter.h"

#include "base/macros.h"

size_t interpreter_join(const struct interpreter *interpreter, struct agent_thread *thread,
                        size_t depth, bool interrupted, enum truncation *truncation)
{
    static uintptr_t loop_frame_size;
    /* A truncated stack may have the interpreter in its missing part. */
    bool wanted = *truncation;
    for (size_t i = 0; i < depth && !wanted; i++)
        wanted = thread->frames[i] >= interpreter->code.start &&
                 thread->frames[i] < interpreter->code.end;
    thread->was_interpreted |= wanted;
    size_t count = wanted ? interpreter->capture(thread, interrupted) : 0;
    if (!count)
        return depth;
    struct two_stacks stacks = {thread->native, thread->stack_pointers, depth, thread->interpreted,
                                count};
    interleave_find_anchors(&stacks, &interpreter->code, &loop_frame_size);
    interleave(&stacks, thread->frames = thread->joined);
    if (depth + count > JOURNAL_MAX_DEPTH)
        *truncation = TRUNCATION_DEPTH;
    return LESSER(depth + count, JOURNAL_MAX_DEPTH);
}
