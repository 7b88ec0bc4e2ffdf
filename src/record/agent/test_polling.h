/* Some test frameworks have no hook that works from outside. The agent polls them for the running
 * test before each event that may be attributed to a test. */
#pragma once

#include "base/builder.h"

#include <stdint.h>

struct test_names {
    struct builder class_name;
    struct builder method; /* empty for a class's own set-up and tear-down */
    struct builder parameters;
};

/* The callbacks run under a lock, and may change errno. */
struct test_framework {
    bool (*find)(void); /* whether the program has it; called once; NULL if it may load later */
    /* Returns a number that identifies the running test, or 0. `before` is the last result. */
    uintptr_t (*running)(uintptr_t before);
    bool (*name)(uintptr_t test, struct test_names *names);
    bool (*is_skipped)(void); /* whether the running test is skipped; may be NULL */
    bool only_reads;          /* it only reads memory, so it can be polled inside malloc */
};

#define TEST_FRAMEWORKS 3

/* Whether polling from within malloc may find a test, and so is worth its cost. */
extern bool test_polling_is_promising;

void test_polling_start(const struct test_framework *const frameworks[TEST_FRAMEWORKS]);

/* Call it outside thread_enter(). */
void test_polling_poll(bool is_in_allocator);
