/* Some test frameworks offer no hook that works from outside. They are asked which test is running,
 * before each event that a test may be blamed for. */
#pragma once

#include "base/builder.h"

#include <stdint.h>

struct test_names {
    struct builder class_name;
    struct builder method; /* empty for a class's own set-up and tear-down */
    struct builder parameters;
};

/* Its functions run under a lock, and may change errno. */
struct test_framework {
    bool (*find)(void); /* whether the program has it; asked once, and NULL if it may come later */
    /* Returns a number that differs from test to test, or 0 for none. */
    uintptr_t (*running)(uintptr_t before);
    bool (*name)(uintptr_t test, struct test_names *names);
    bool (*is_skipped)(void); /* the running one; may be NULL */
    bool only_reads;          /* memory, so that it can be asked from within malloc */
};

#define TEST_FRAMEWORKS 3

/* Whether a poll from within malloc may find something. */
extern bool test_polling_is_promising;

void test_polling_start(const struct test_framework *const frameworks[TEST_FRAMEWORKS]);

/* Call it outside thread_enter(). */
void test_polling_poll(bool is_in_allocator);
