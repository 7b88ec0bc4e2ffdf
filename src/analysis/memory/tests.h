/* The tests and ranges that ran, and which of them a resource event belongs to. */
#pragma once

#include "model/trace_event.h"

struct test {
    uint32_t class_name; /* string ID, as are the next four */
    uint32_t method;     /* 0 for a class's own set-up and tear-down */
    uint32_t parameters;
    uint32_t name;  /* "Class.method", or pytest's ID; 0 without a method */
    uint32_t range; /* the innermost range that was open in the test, or 0 */
    enum test_kind kind;
    uint64_t ns;
    bool was_skipped; /* in any run; its set-up and tear-down may be runs of their own */
    bool is_group;    /* it is only the container of a parameterised test's cases */
};

/* One execution of a test. */
struct test_run {
    uint64_t id;
    uint32_t test;
    uint32_t thread;
    uint64_t start_ns;
    bool open;
};

/* What a stack's frames reveal about the test that it runs in. */
struct stack_clues {
    bool known;
    bool has_java;
    bool initialises_class;
    bool under_timeout; /* on a thread that JUnit has made for one test */
    uint32_t test;      /* the GoogleTest whose TestBody() is on the stack, or 0 */
};

struct tests {
    struct recording *recording;
    struct listener listener;
    VECTOR(struct test) all; /* entry 0 stands for no test */
    struct map index;
    VECTOR(struct test_run) runs; /* of the image that is being read */
    struct map run_index;
    VECTOR(uint32_t) unused_runs; /* free slots in `runs`; ranges are many, so theirs are reused */
    VECTOR(struct test_run) open; /* copies of the unfinished runs, except ranges */
    VECTOR(struct stack_clues) clues; /* by stack */
};

void tests_init(struct tests *tests, struct recording *recording);
void tests_deinit(struct tests *tests);
void tests_observe(struct tests *tests, const struct event *event);
void tests_end_image(struct tests *tests);

/* "Class.method [case]", "Class (class set-up or tear-down)" or "". To be freed. */
char *tests_title(const struct tests *tests, uint32_t test);

/* Returns the test that the event belongs to, or 0. */
uint32_t tests_attribute(struct tests *tests, const struct event *resource_event);
