/* Implements the calls of stackfall.h. A range is recorded twice: as a span, to time it, and as a
 * test, so that leaks can be attributed to it. */
#include "record/agent/agent.h"
#include "record/agent/libc.h"
#include "record/agent/order.h"
#include "record/agent/stacks/stack.h"

#include <stackfall.h>

static void write_named(enum record_kind kind, const char *name, uint64_t id)
{
    struct agent_thread *thread = thread_enter();
    if (!thread)
        return;
    uint64_t fields[SPAN_FIELDS] = {[SPAN_DOMAIN] = DOMAIN_RANGE, [SPAN_ID] = id};
    fields[SPAN_STACK] = stack_define_recurring(thread);
    fields[SPAN_NAME] = definitions_string(&thread->definitions, &thread->writer, name);
    journal_event(&thread->writer, kind, agent_now(), fields, SPAN_FIELDS);
    thread_leave(thread);
}

/* A range that nests too deeply is not recorded, only counted so that its end still matches. */
static void begin_range(struct open_ranges *ranges, const char *name)
{
    if (ranges->depth++ >= COUNT_OF(ranges->open))
        return;
    struct open_range *range = &ranges->open[ranges->depth - 1];
    range->id = order_new_range();
    write_named(RECORD_SPAN_BEGIN, name, range->id);
    range->ticket = order_scope_begin(TEST_RANGE, NULL, name, NULL);
}

static void end_range(struct open_ranges *ranges)
{
    if (!ranges->depth || --ranges->depth >= COUNT_OF(ranges->open))
        return;
    const struct open_range *range = &ranges->open[ranges->depth];
    order_test_end(range->ticket);
    struct agent_thread *thread = thread_enter();
    if (thread) {
        uint64_t fields[SPAN_END_FIELDS] = {
            [SPAN_END_DOMAIN] = DOMAIN_RANGE, [SPAN_END_ID] = range->id};
        journal_event(&thread->writer, RECORD_SPAN_END, agent_now(), fields, SPAN_END_FIELDS);
        thread_leave(thread);
    }
}

static void receive(int request, const char *name)
{
    struct agent_thread *thread = thread_current;
    name = name && *name ? name : "[unnamed]";
    if (request == STACKFALL_RANGE_BEGIN_ && thread)
        begin_range(&thread->ranges, name);
    else if (request == STACKFALL_RANGE_END_ && thread)
        end_range(&thread->ranges);
    else if (request == STACKFALL_MARK_)
        write_named(RECORD_MARK, name, 0);
    else if (request == STACKFALL_PAUSE_ || request == STACKFALL_RESUME_)
        order_pause(request == STACKFALL_PAUSE_);
}

EXPORTED size_t confstr(int name, char *answer, size_t size)
{
    stackfall_receiver_ *receiver = receive;
    if (name != STACKFALL_QUERY_ || size != sizeof receiver || !agent.started)
        return NEXT(confstr)(name, answer, size);
    memcpy(answer, &receiver, size);
    return size;
}
