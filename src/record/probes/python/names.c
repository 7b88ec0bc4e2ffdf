#include "record/probes/python/names.h"

#include "base/text.h"
#include "record/agent/memory.h"
#include "runtimes/python/classes.h"

#define CALLS_PER_CHECK 64

struct query {
    const struct python_layout *layout;
    const void *frame;
    struct builder *text;
};

static void read_class(void *context)
{
    const struct query *query = context;
    python_frame_add_class(query->layout, query->frame, query->text);
}

void python_names_add_class(const struct python_layout *layout, const void *frame,
                            struct builder *description)
{
    struct builder longer = *description;
    if (memory_try(read_class, &(struct query){layout, frame, &longer}))
        *description = longer;
}

static void read_thread_name(void *context)
{
    const struct query *query = context;
    python_thread_add_name(query->layout, query->frame, query->text);
}

void python_names_check_thread(const struct python_layout *layout, const void *outermost,
                               struct agent_thread *thread, bool is_sample)
{
    static __thread unsigned calls;
    if (!outermost || (!is_sample && calls++ % CALLS_PER_CHECK))
        return;
    char name[sizeof thread->given_name];
    struct builder text = builder_over(name, sizeof name);
    if (!memory_try(read_thread_name, &(struct query){layout, outermost, &text}) || !text.size ||
        text_equals(name, thread->given_name))
        return;
    memcpy(thread->given_name, name, sizeof name);
    thread_update_name(thread);
}
