/* The Java test frameworks: where each tells that a test begins or ends, and how it names it. */
#pragma once

#include "record/probes/java/class_file.h"
#include "record/probes/java/java.h"

#define MAX_NAME 1024

struct names {
    char class_name[MAX_NAME]; /* empty for something that is no test */
    char method[MAX_NAME];
    char parameters[MAX_NAME];
};

enum hook_meaning {
    HOOK_BEGINS,
    HOOK_ENDS,
    HOOK_SKIPS,    /* a test that has begun, or one that never will */
    HOOK_SWITCHES, /* the thread's test ends, and the subject's begins unless that is null */
    HOOK_EXPECTS,  /* the set-up of this test comes next on the thread */
};

struct test_hook {
    struct class_hook place; /* its code is not set */
    enum hook_meaning meaning;
    /* `expected` is the thread's last from HOOK_EXPECTS, or NULL. */
    void (*name)(JNIEnv *env, jobject subject, const struct names *expected, struct names *names);
    bool (*was_skipped)(JNIEnv *env, jobject subject); /* at its end; may be NULL */
    const char *getter[2]; /* the method and signature that give the subject, if one is needed */
};

#define TEST_HOOKS 14
extern const struct test_hook test_hooks[TEST_HOOKS];

/* Clears any exception. */
bool java_failed(JNIEnv *env);

/* Calls a method that takes nothing, or a null. Returns NULL if `object` is, or lacks it. */
jobject java_ask(JNIEnv *env, jobject object, const char *name, const char *signature);
