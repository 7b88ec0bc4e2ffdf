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

static const void *code_in(const struct query *query)
{
    return python_word((const char *)query->frame + query->layout->frame.code, 0);
}

static const void *first_local(const struct query *query)
{
    return python_word((const char *)query->frame + query->layout->frame.locals, 0);
}

static void read_class(void *context)
{
    const struct query *query = context;
    const void *code = code_in(query);
    const char *class = PYTHON_MEMBER(int, code, PYTHON_OLD_ARGUMENT_COUNT)
                            ? python_class_with_method(query->layout, first_local(query), code)
                            : NULL;
    if (!class)
        return;
    builder_add_char(query->text, '\0');
    builder_add(query->text, class);
    builder_add_char(query->text, '.');
    python_string_add(query->layout, PYTHON_POINTER(code, query->layout->code.name), query->text);
}

void python_names_add_class(const struct python_layout *layout, const void *frame,
                            struct builder *description)
{
    struct builder longer = *description;
    if (!layout->code.qualified_name &&
        memory_try(read_class, &(struct query){layout, frame, &longer}))
        *description = longer;
}

/* threading starts each thread in Thread._bootstrap(self). */
static void read_thread_name(void *context)
{
    const struct query *query = context;
    const void *function = PYTHON_POINTER(code_in(query), query->layout->code.name);
    const void *self =
        python_string_equals(query->layout, function, "_bootstrap") ? first_local(query) : NULL;
    const void *name = self ? python_attribute(query->layout, self, "_name") : NULL;
    if (python_has_type(name, "str"))
        python_string_add(query->layout, name, query->text);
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
