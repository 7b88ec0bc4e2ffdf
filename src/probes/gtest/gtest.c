/* GoogleTest has no hook that works from outside, so it is asked before each resource event. Its
 * accessors for names are inline; the members that they read have not moved since version 1.8. */
#include "probes/gtest/gtest.h"

#include "agent/agent.h"
#include "agent/libc.h"
#include "agent/memory.h"
#include "agent/order.h"
#include "base/builder.h"
#include "base/sys.h"
#include "probes/gtest/program_symbols.h"

#include <errno.h>

#define MAX_NAME 512

/* std::string, as libstdc++ lays it out. */
struct cpp_string {
    const char *text;
    size_t size;
    char inside[16];
};

struct test_info {
    struct cpp_string suite;
    struct cpp_string name;
    const struct cpp_string *type_parameter;
    const struct cpp_string *value_parameter;
};

struct test_suite {
    const void *virtual_functions;
    struct cpp_string name;
};

struct unit_test {
    const void *virtual_functions;
    pthread_mutex_t mutex; /* its accessors take this, and it is held while listeners run */
};

static enum {
    UNTRIED,
    ABSENT,
    PRESENT,
} state;

static bool locked;
static const struct unit_test *unit_test;
static const struct test_info *(*current_test)(const void *unit);
static const struct test_suite *(*current_suite)(const void *unit);
static const void *running; /* a test or a suite */
static struct test_ticket ticket;

static void *find(const char *symbol)
{
    void *function = libc.dlsym(RTLD_DEFAULT, symbol);
    dlerror();
    return function ? function : program_symbols_find(symbol);
}

/* Asking after GoogleTest's own destructor has run would abort. */
static void stop(int status, void *unused)
{
    (void)status;
    (void)unused;
    if (running)
        order_test_end(ticket);
    __atomic_store_n(&state, ABSENT, __ATOMIC_RELAXED);
}

static bool find_gtest(void)
{
    current_test = find("_ZNK7testing8UnitTest17current_test_infoEv");
    const void *(*instance)(void) =
        current_test ? find("_ZN7testing8UnitTest11GetInstanceEv") : NULL;
    if (!instance || !libc.on_exit)
        return false;
    current_suite = find("_ZNK7testing8UnitTest18current_test_suiteEv");
    if (!current_suite)
        current_suite = find("_ZNK7testing8UnitTest17current_test_caseEv");
    unit_test = instance();
    return libc.on_exit(stop, NULL) == 0;
}

/* Fails on the string of another C++ library. */
static bool add_string(struct builder *builder, const struct cpp_string *string)
{
    if (!memory_is_readable((uintptr_t)string, sizeof *string) ||
        string->size > JOURNAL_MAX_STRING ||
        !memory_is_readable((uintptr_t)string->text, string->size + 1) ||
        string->text[string->size] || strlen(string->text) != string->size)
        return false;
    builder_add(builder, string->text);
    return true;
}

/* Moves the number from the end of "Name/2" to `parameters`. */
static void take_index(struct builder *name, struct builder *parameters)
{
    size_t slash = name->size;
    while (slash && name->text[--slash] != '/')
        continue;
    if (!slash)
        return;
    name->text[slash] = '\0';
    builder_add(parameters, name->text + slash + 1);
    builder_add(parameters, ": ");
}

static bool begin(const struct test_info *test, const struct test_suite *suite)
{
    char texts[3][MAX_NAME];
    struct builder class_name = builder_over(texts[0], MAX_NAME);
    struct builder method = builder_over(texts[1], MAX_NAME);
    struct builder parameters = builder_over(texts[2], MAX_NAME);
    if (!add_string(&class_name, test ? &test->suite : &suite->name) ||
        (test && !add_string(&method, &test->name)))
        return false;
    if (test && (test->value_parameter || test->type_parameter)) {
        take_index(test->value_parameter ? &method : &class_name, &parameters);
        add_string(&parameters,
                   test->value_parameter ? test->value_parameter : test->type_parameter);
    }
    ticket = order_test_begin(class_name.text, method.text, parameters.text);
    return true;
}

/* The ID of the thread that holds GoogleTest's lock, or 0. */
static int lock_holder(void)
{
#ifdef __GLIBC__
    const struct unit_test *unit = __atomic_load_n(&unit_test, __ATOMIC_RELAXED);
    return unit ? __atomic_load_n(&unit->mutex.__data.__owner, __ATOMIC_RELAXED) : 0;
#else
    return 0;
#endif
}

static bool follow(void)
{
    if (lock_holder())
        return true;
    const struct test_info *test = current_test(unit_test);
    const struct test_suite *suite = !test && current_suite ? current_suite(unit_test) : NULL;
    const void *now = test ? (const void *)test : suite;
    if (now == running)
        return true;
    if (running)
        order_test_end(ticket);
    running = now;
    return !now || begin(test, suite);
}

static void look_around(void)
{
    if (LIKELY(__atomic_load_n(&state, __ATOMIC_RELAXED) == ABSENT) ||
        (lock_holder() && lock_holder() == sys_tid()))
        return;
    int saved_errno = errno;
    while (__atomic_exchange_n(&locked, true, __ATOMIC_ACQUIRE)) {
        /* The search takes the loader's lock, which this thread may hold. */
        if (__atomic_load_n(&state, __ATOMIC_RELAXED) == UNTRIED)
            return;
        syscall(SYS_sched_yield);
    }
    bool present = state == UNTRIED ? find_gtest() : state == PRESENT;
    __atomic_store_n(&state, present && follow() ? PRESENT : ABSENT, __ATOMIC_RELAXED);
    __atomic_store_n(&locked, false, __ATOMIC_RELEASE);
    errno = saved_errno;
}

/* GoogleTest's own lock may have been held by a thread that is gone. */
static void forked(void)
{
    state = ABSENT;
    running = NULL;
}

void gtest_start(void)
{
    static const struct agent_probe probe = {.forked = forked, .look_around = look_around};
    agent_add_probe(&probe);
}
