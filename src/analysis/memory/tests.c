/* An event on a test's own thread names that test. For other threads the evidence is, in order: a
 * test method on the stack, the test that created the thread, and the only running test. */
#include "analysis/memory/tests.h"

#include "base/text.h"
#include "symbols/demangle.h"

#define GTEST_BODY "_Test::TestBody"

void tests_init(struct tests *tests, struct recording *recording)
{
    *tests = (struct tests){.recording = recording};
    VECTOR_EXTEND(&tests->all, 1);
}

void tests_deinit(struct tests *tests)
{
    tests_end_image(tests);
    VECTOR_FREE(&tests->all);
    VECTOR_FREE(&tests->clues);
    map_deinit(&tests->index);
}

char *tests_title(const struct tests *tests, uint32_t test)
{
    const struct recording *recording = tests->recording;
    const struct test *named = &tests->all.items[test];
    const char *parameters = recording_text(recording, named->parameters);
    const char *range = recording_text(recording, named->range);
    if (named->kind == TEST_RANGE)
        return alloc_printf("range %s", range);
    if (test && !named->method)
        return alloc_printf("%s (class set-up or tear-down)",
                            recording_text(recording, named->class_name));
    bool brackets = *parameters && (*parameters != '[' || named->kind == TEST_OF_PYTEST);
    return alloc_printf("%s%s%s%s%s%s%s", recording_text(recording, named->name),
                        *parameters && named->kind != TEST_OF_PYTEST ? " " : "",
                        brackets ? "[" : "", parameters, brackets ? "]" : "",
                        *range ? ", range " : "", range);
}

static void emit_run(struct tests *tests, const struct test_run *run, uint64_t ns)
{
    const struct test *test = &tests->all.items[run->test];
    if (!tests->listener.visit || test->range)
        return;
    AUTO_FREE char *title = tests_title(tests, run->test);
    EMIT(&tests->listener, TRACE_TEST, .thread = run->thread,
         .name =
             test->method ? string_pool_add(&tests->recording->strings, title) : test->class_name,
         .is_unfinished = run->open, .start_ns = run->start_ns, .ns = ns);
}

void tests_end_image(struct tests *tests)
{
    VECTOR_EACH(run, &tests->open)
        emit_run(tests, run, 0);
    VECTOR_FREE(&tests->runs);
    VECTOR_FREE(&tests->open);
    VECTOR_FREE(&tests->unused_runs);
    map_deinit(&tests->run_index);
}

/* Returns the test's ID, adding it if new. `test.name` is ignored, and built here. */
static uint32_t intern(struct tests *tests, struct test test)
{
    struct recording *recording = tests->recording;
    uint32_t id = map_intern(&tests->index, (uint64_t)test.class_name << 32 | test.method,
                             (uint64_t)test.range << 32 | test.parameters, tests->all.count);
    if (id == tests->all.count) {
        AUTO_FREE char *name = alloc_printf("%s%s%s", recording_text(recording, test.class_name),
                                            !test.class_name              ? ""
                                            : test.kind == TEST_OF_PYTEST ? "::"
                                                                          : ".",
                                            recording_text(recording, test.method));
        test.name = test.method ? string_pool_add(&recording->strings, name) : 0;
        *VECTOR_ADD(&tests->all) = test;
    }
    return id;
}

static uint32_t add_test(struct tests *tests, const struct test *like, uint32_t parameters,
                         uint32_t range)
{
    return intern(tests, (struct test){like->class_name, like->method, parameters, .range = range,
                                       .kind = like->kind});
}

static struct test_run *find_run(const struct tests *tests, uint64_t id)
{
    uint32_t number = map_get(&tests->run_index, id, 0);
    return number ? &tests->runs.items[number - 1] : NULL;
}

/* A range within a test keeps the test's name beside its own. */
static void begin_range(struct tests *tests, const struct event *event)
{
    uint32_t name = event->test.method;
    const struct test_run *outer = find_run(tests, event->test.outer);
    struct test around = outer && outer->open ? tests->all.items[outer->test] : (struct test){0};
    if (around.kind == TEST_RANGE || (!around.class_name && !around.method))
        around = (struct test){.method = name, .kind = TEST_RANGE};
    if (find_run(tests, event->test.id))
        return;
    size_t number = tests->unused_runs.count ? tests->unused_runs.items[--tests->unused_runs.count]
                                             : tests->runs.count + 1;
    VECTOR_EXTEND(&tests->runs, number);
    tests->runs.items[number - 1] =
        (struct test_run){event->test.id, add_test(tests, &around, around.parameters, name),
                          event->thread, event->time_ns, true};
    map_intern(&tests->run_index, event->test.id, 0, number);
}

static void begin_run(struct tests *tests, const struct event *event)
{
    uint32_t test = intern(
        tests,
        (struct test){event->test.class_name, event->test.method, event->test.parameters,
                      .kind = event->test.kind == TEST_OF_PYTEST ? TEST_OF_PYTEST : TEST_OF_CLASS});
    uint32_t group =
        map_get(&tests->index, (uint64_t)event->test.class_name << 32 | event->test.method, 0);
    if (group && group != test)
        tests->all.items[group].is_group = true;
    if (find_run(tests, event->test.id))
        return;
    struct test_run run = {event->test.id, test, event->thread, event->time_ns, true};
    *VECTOR_ADD(&tests->open) = run;
    *VECTOR_ADD(&tests->runs) = run;
    map_intern(&tests->run_index, event->test.id, 0, tests->runs.count);
}

void tests_observe(struct tests *tests, const struct event *event)
{
    if (event->kind == EVENT_TEST_BEGIN) {
        (event->test.kind == TEST_RANGE ? begin_range : begin_run)(tests, event);
        return;
    }
    struct test_run *run = find_run(tests, event->test.id);
    if (!run || !run->open)
        return;
    run->open = false;
    uint64_t ns = event->time_ns - LESSER(run->start_ns, event->time_ns);
    tests->all.items[run->test].ns += ns;
    tests->all.items[run->test].was_skipped |= event->test.was_skipped;
    emit_run(tests, run, ns);
    if (tests->all.items[run->test].range)
        *VECTOR_ADD(&tests->unused_runs) = map_remove(&tests->run_index, run->id, 0);
    VECTOR_EACH(open, &tests->open)
        if (open->id == run->id)
            *open = tests->open.items[--tests->open.count];
}

/* If the agent could not query GoogleTest, parse the symbol: [NS::]SUITE_NAME_Test::TestBody. */
static uint32_t test_with_body(struct tests *tests, uint32_t symbol)
{
    const char *mangled = recording_text(tests->recording, symbol);
    AUTO_FREE char *name = strstr(mangled, "8TestBodyEv") ? demangle(mangled, false) : NULL;
    if (!name || !text_ends_with(name, GTEST_BODY))
        return 0;
    name[strlen(name) - strlen(GTEST_BODY)] = '\0';
    char *suite = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
    char *method = strchr(suite, '_');
    if (!method)
        return 0;
    *method++ = '\0';
    struct string_pool *strings = &tests->recording->strings;
    uint32_t class_name = string_pool_add(strings, suite);
    return intern(tests, (struct test){class_name, string_pool_add(strings, method)});
}

static struct stack_clues clues_of(struct tests *tests, uint32_t stack)
{
    struct recording *recording = tests->recording;
    VECTOR_EXTEND(&tests->clues, (size_t)stack + 1);
    if (!stack || tests->clues.items[stack].known)
        return tests->clues.items[stack];
    struct stack frame = recording->stacks.items[stack];
    struct place place = recording->places.items[frame.place];
    struct stack_clues clues = clues_of(tests, frame.callers);
    clues.known = true;
    clues.has_java |= place.kind == FRAME_JAVA;
    const char *name = recording_text(recording, place.name);
    clues.initialises_class |= text_ends_with(name, ".<clinit>");
    clues.under_timeout |= text_starts_with(name, "org.junit.") && strstr(name, "Timeout");
    size_t count = 0;
    const struct symbol *symbols =
        place.module ? recording_symbols(recording, frame.place, &count) : NULL;
    for (size_t i = 0; i < count && !clues.test; i++)
        clues.test = test_with_body(tests, symbols[i].name);
    return tests->clues.items[stack] = clues;
}

/* Whether the stack has the test's method, or a lambda that was written in it. */
static bool is_in_method(const struct tests *tests, uint32_t stack, const struct test_run *run)
{
    const struct recording *recording = tests->recording;
    const struct test *test = &tests->all.items[run->test];
    const char *class_name = recording_text(recording, test->class_name);
    const char *method = recording_text(recording, test->method);
    for (; test->method && stack; stack = recording->stacks.items[stack].callers) {
        const char *name = recording_text(recording, recording_leaf(recording, stack)->name);
        if (!text_starts_with(name, class_name) || name[strlen(class_name)] != '.')
            continue;
        name += strlen(class_name) + 1;
        name += text_starts_with(name, "lambda$") ? strlen("lambda$") : 0;
        if (text_starts_with(name, method) &&
            (!name[strlen(method)] || name[strlen(method)] == '$'))
            return true;
    }
    return false;
}

/* Returns the only running test, or 0. If `stack` is not 0, only tests whose method is on it count.
 * If several cases of one test are running, returns that test without a case. */
static uint32_t only_open_test(struct tests *tests, uint32_t stack)
{
    uint32_t found = 0;
    bool several = false;
    VECTOR_EACH(run, &tests->open) {
        const struct test *test = &tests->all.items[run->test];
        if (!test->method || test->is_group || (stack && !is_in_method(tests, stack, run)))
            continue;
        if (found && tests->all.items[found].name != test->name)
            return 0;
        several |= found && found != run->test;
        found = run->test;
    }
    return several ? add_test(tests, &tests->all.items[found], 0, 0) : found;
}

/* The agent cannot query GoogleTest inside malloc, so the event's test may be out of date. */
static bool contradicts(const struct tests *tests, uint32_t on_stack, const struct test_run *own)
{
    const struct recording *recording = tests->recording;
    uint32_t method = own ? tests->all.items[own->test].method : 0;
    return on_stack &&
           (!method || !text_ends_with(recording_text(recording, tests->all.items[on_stack].method),
                                       recording_text(recording, method)));
}

uint32_t tests_attribute(struct tests *tests, const struct event *event)
{
    uint32_t stack = event->resource.stack;
    struct stack_clues clues = clues_of(tests, stack);
    if (clues.initialises_class || !tests->runs.count)
        return clues.initialises_class ? 0 : clues.test;
    const struct test_run *own = find_run(tests, event->resource.test);
    if (own && tests->all.items[own->test].range)
        return own->test;
    if (event->kind == EVENT_ALLOCATE && contradicts(tests, clues.test, own))
        return clues.test;
    if (own && (clues.under_timeout || (own->open && own->thread == event->thread)))
        return own->test;

    bool in_own = own && clues.has_java && !tests->all.items[own->test].is_group &&
                  is_in_method(tests, stack, own);
    uint32_t found = clues.has_java && !(in_own && own->open) ? only_open_test(tests, stack) : 0;
    if (found || in_own)
        return found ? found : own->test;
    const struct test *creator = own && own->open ? &tests->all.items[own->test] : NULL;
    if (creator && creator->method && !creator->is_group)
        return own->test;
    found = only_open_test(tests, 0);
    if (found || creator)
        return found ? found : own->test;
    return tests->open.count == 1 ? tests->open.items[0].test : 0;
}
