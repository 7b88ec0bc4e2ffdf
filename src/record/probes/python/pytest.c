/* pytest keeps "FILE::CLASS::TEST[CASE] (PHASE)" in PYTEST_CURRENT_TEST, and Python passes each
 * change to setenv() or unsetenv(), which are wrapped here. An inherited value is ignored, since it
 * says nothing about this process. */
#include "record/probes/python/pytest.h"

#include "base/builder.h"
#include "base/text.h"
#include "record/agent/agent.h"
#include "record/agent/libc.h"
#include "record/agent/order.h"

#define VARIABLE_TEST "PYTEST_CURRENT_TEST"
#define LAST_PHASE " (teardown)"
#define MAX_NAME 2048

/* The GIL guards these. */
static char running[MAX_NAME];
static struct test_ticket ticket;
static bool is_ending;    /* in teardown; an earlier unsetenv() is the test's own */
static bool is_inherited; /* the test began before a fork, and is not yet in this journal */

/* pytest-xdist's `--dist loadgroup` adds "@GROUP". */
static void drop_group(struct builder *name)
{
    size_t end = name->size;
    bool is_past_file = false;
    for (size_t i = 0; i < name->size; i++) {
        is_past_file |= text_starts_with(name->text + i, "::");
        if (name->text[i] == ']')
            end = name->size;
        else if (name->text[i] == '@' && is_past_file)
            end = LESSER(end, i);
    }
    name->size = end;
    name->text[end] = '\0';
}

static void begin(void)
{
    char class_name[MAX_NAME];
    struct builder copy = builder_over(class_name, sizeof class_name);
    builder_add(&copy, running);
    drop_group(&copy);
    char *method = NULL;
    char *parameters = NULL;
    for (char *c = class_name; *c && !parameters; c++) {
        if (text_starts_with(c, "::"))
            method = c + 2;
        else if (*c == '[' && method &&
                 (class_name[copy.size - 1] == ']' || copy.size == MAX_NAME - 1))
            parameters = c + 1;
    }
    if (method)
        method[-2] = '\0';
    if (parameters)
        parameters[-1] = class_name[copy.size - 1] = '\0';
    ticket = order_scope_begin(TEST_OF_PYTEST, method ? class_name : NULL,
                               method ? method : class_name, parameters);
}

/* A test's set-up and tear-down count as part of it. */
static void follow(const char *value)
{
    char name[MAX_NAME];
    struct builder text = builder_over(name, sizeof name);
    builder_add(&text, value);
    for (size_t end = text.overflowed ? 0 : text.size; end--;) {
        if (text_starts_with(name + end, " (")) {
            name[end] = '\0';
            break;
        }
    }
    is_ending = text_ends_with(value, LAST_PHASE);
    if (!text_equals(name, running)) {
        if (*running)
            order_test_end(ticket);
        memcpy(running, name, sizeof running);
        if (*running)
            begin();
    }
    ticket.was_skipped = is_ending && pytest_was_skipped();
}

static bool is_followed(int result, const char *name)
{
    return result == 0 && text_equals(name, VARIABLE_TEST) && agent_owns_process();
}

EXPORTED int setenv(const char *name, const char *value, int replace)
{
    int result = NEXT(setenv)(name, value, replace);
    if (is_followed(result, name))
        follow(value);
    return result;
}

EXPORTED int unsetenv(const char *name)
{
    int result = NEXT(unsetenv)(name);
    if (is_followed(result, name) && is_ending)
        follow("");
    return result;
}

static void forked(void)
{
    is_inherited = *running;
}

static void begin_thread(void)
{
    if (is_inherited)
        begin();
    is_inherited = false;
}

bool pytest_is_in_test(void)
{
    return *running;
}

void pytest_start(void)
{
    static const struct agent_probe probe = {.forked = forked, .thread_begin = begin_thread};
    agent_add_probe(&probe);
}
