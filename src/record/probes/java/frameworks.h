/* For each Java test framework: the methods that mark a test's start and end, and how to name the
 * test. A hook's `subject` is the framework's object for the test. */
#pragma once

#include "record/probes/java/class_file.h"
#include "record/probes/java/java.h"

#define MAX_NAME 1024

struct names {
    char class_name[MAX_NAME]; /* empty if the subject is not a test */
    char method[MAX_NAME];
    char parameters[MAX_NAME];
};

enum hook_meaning {
    HOOK_BEGINS,
    HOOK_ENDS,
    HOOK_SKIPS,    /* the test is skipped, whether or not it has begun */
    HOOK_SWITCHES, /* the thread's test ends, and the subject's begins unless that is null */
    HOOK_EXPECTS,  /* the set-up of this test comes next on the thread */
};

struct test_hook {
    struct class_hook place; /* java_tests_start() fills in `code`, in a copy */
    enum hook_meaning meaning;
    /* `expected` holds the names from this thread's last HOOK_EXPECTS, or is NULL. */
    void (*name)(JNIEnv *env, jobject subject, const struct names *expected, struct names *names);
    bool (*was_skipped)(JNIEnv *env, jobject subject); /* asked at the test's end; may be NULL */
    const char *getter[2]; /* optional: name and signature of a method that returns the subject */
};

#define TEST_HOOKS 14
extern const struct test_hook test_hooks[TEST_HOOKS];

/* Returns whether an exception was pending, and clears it. */
bool java_failed(JNIEnv *env);

/* Calls a method with no argument, or with one null. Returns NULL if `object` is NULL, lacks the
 * method, or throws. */
jobject java_ask(JNIEnv *env, jobject object, const char *name, const char *signature);
