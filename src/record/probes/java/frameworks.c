#include "record/probes/java/frameworks.h"

#include <stdio.h>
#include <string.h>

#define RESULT "junit/framework/TestResult"
#define TAKES_TEST "(Ljunit/framework/Test;)V"
#define NOTIFIER "org/junit/runner/notification/RunNotifier"
#define DESCRIPTION "Lorg/junit/runner/Description;"
#define TAKES_DESCRIPTION "(" DESCRIPTION ")V"
#define ENGINE "org/junit/platform/engine/"
#define HIERARCHICAL ENGINE "support/hierarchical/"
#define TASK HIERARCHICAL "NodeTestTask"
#define TESTNG "org/testng/"
#define TESTNG_METHOD "L" TESTNG "ITestNGMethod;"
#define TESTNG_SKIP 3
#define GIVES_STRING "()Ljava/lang/String;"
#define GIVES_OPTIONAL "()Ljava/util/Optional;"

#define MOST_ANCESTORS 16
#define MOST_PARAMETERS 8

bool java_failed(JNIEnv *env)
{
    bool thrown = (*env)->ExceptionCheck(env);
    if (thrown)
        (*env)->ExceptionClear(env);
    return thrown;
}

jobject java_ask(JNIEnv *env, jobject object, const char *name, const char *signature)
{
    if (!object)
        return NULL;
    jclass class = (*env)->GetObjectClass(env, object);
    jmethodID method = (*env)->GetMethodID(env, class, name, signature);
    (*env)->DeleteLocalRef(env, class);
    if (java_failed(env))
        return NULL;
    jobject answer = (*env)->CallObjectMethod(env, object, method, NULL);
    return java_failed(env) ? NULL : answer;
}

/* For a method that takes nothing, and gives a boolean or an int. Returns 0 on failure. */
static jint ask_number(JNIEnv *env, jobject object, const char *name, const char *signature)
{
    if (!object)
        return 0;
    jmethodID method =
        (*env)->GetMethodID(env, (*env)->GetObjectClass(env, object), name, signature);
    if (java_failed(env))
        return 0;
    jint answer = strcmp(signature, "()Z") == 0 ? (*env)->CallBooleanMethod(env, object, method)
                                                : (*env)->CallIntMethod(env, object, method);
    return java_failed(env) ? 0 : answer;
}

static jobject field_of(JNIEnv *env, jobject object, const char *name, const char *type)
{
    jfieldID field = (*env)->GetFieldID(env, (*env)->GetObjectClass(env, object), name, type);
    return java_failed(env) ? NULL : (*env)->GetObjectField(env, object, field);
}

static jobject ask_optional(JNIEnv *env, jobject object, const char *name)
{
    return java_ask(env, java_ask(env, object, name, GIVES_OPTIONAL), "orElse",
                    "(Ljava/lang/Object;)Ljava/lang/Object;");
}

/* Calls a method that returns a String, and converts the result from JNI's modified UTF-8, which
 * encodes a character above U+FFFF as a surrogate pair. */
static void ask_text(JNIEnv *env, jobject object, const char *name, char text[MAX_NAME])
{
    jstring string = java_ask(env, object, name, GIVES_STRING);
    const char *bytes = string ? (*env)->GetStringUTFChars(env, string, NULL) : NULL;
    size_t size = 0;
    for (const uint8_t *at = (const uint8_t *)bytes; at && *at && size + 5 < MAX_NAME;) {
        if (at[0] != 0xed || (at[1] & 0xf0) != 0xa0 || at[3] != 0xed || (at[4] & 0xf0) != 0xb0) {
            text[size++] = (char)*at++;
            continue;
        }
        uint32_t character = 0x10000 + ((at[1] & 0xfU) << 16 | (at[2] & 0x3fU) << 10 |
                                        (at[4] & 0xfU) << 6 | (at[5] & 0x3fU));
        text[size++] = (char)(0xf0 | character >> 18);
        for (int shift = 12; shift >= 0; shift -= 6)
            text[size++] = (char)(0x80 | (character >> shift & 0x3f));
        at += 6;
    }
    text[size] = '\0';
    if (bytes)
        (*env)->ReleaseStringUTFChars(env, string, bytes);
    java_failed(env);
}

/* A parameterised test is "method[parameters]", in a suite named "[parameters]". */
static void name_description(JNIEnv *env, jobject description, const struct names *expected,
                             struct names *names)
{
    (void)expected;
    ask_text(env, description, "getClassName", names->class_name);
    ask_text(env, description, "getMethodName", names->method);
    if (!names->method[0] && !java_ask(env, description, "getTestClass", "()Ljava/lang/Class;"))
        names->class_name[0] = '\0';
    char *bracket = strchr(names->method, '[');
    size_t size = bracket ? strlen(bracket) : 0;
    if (bracket && bracket != names->method && bracket[size - 1] == ']') {
        snprintf(names->parameters, MAX_NAME, "%.*s", (int)size - 2, bracket + 1);
        *bracket = '\0';
    }
}

/* An invocation of a template, and a dynamic test, have an ID that ends like ":#3]". */
static bool is_invocation(JNIEnv *env, jobject descriptor)
{
    char segment[MAX_NAME];
    jobject id = java_ask(env, descriptor, "getUniqueId", "()Lorg/junit/platform/engine/UniqueId;");
    ask_text(env,
             java_ask(env, id, "getLastSegment", "()Lorg/junit/platform/engine/UniqueId$Segment;"),
             "getValue", segment);
    return segment[0] == '#';
}

static void prepend_parameters(JNIEnv *env, jobject descriptor, struct names *names)
{
    char outer[MAX_NAME];
    char joined[sizeof outer + sizeof " / " + sizeof names->parameters];
    ask_text(env, descriptor, "getDisplayName", outer);
    snprintf(joined, sizeof joined, "%s%s%s", outer, names->parameters[0] ? " / " : "",
             names->parameters);
    snprintf(names->parameters, MAX_NAME, "%.*s", MAX_NAME - 1, joined);
}

static void name_task(JNIEnv *env, jobject task, const struct names *expected, struct names *names)
{
    (void)expected;
    jobject descriptor = field_of(env, task, "testDescriptor", "L" ENGINE "TestDescriptor;");
    for (int level = 0; descriptor && level < MOST_ANCESTORS; level++) {
        if (is_invocation(env, descriptor))
            prepend_parameters(env, descriptor, names);
        if (!names->class_name[0]) {
            jobject source = ask_optional(env, descriptor, "getSource");
            ask_text(env, source, "getClassName", names->class_name);
            ask_text(env, source, "getMethodName", names->method);
        }
        descriptor = ask_optional(env, descriptor, "getParent");
    }
}

static bool task_was_skipped(JNIEnv *env, jobject task)
{
    char status[MAX_NAME];
    jobject collector =
        field_of(env, task, "throwableCollector", "L" HIERARCHICAL "ThrowableCollector;");
    jobject result =
        java_ask(env, collector, "toTestExecutionResult", "()L" ENGINE "TestExecutionResult;");
    ask_text(env, java_ask(env, result, "getStatus", "()L" ENGINE "TestExecutionResult$Status;"),
             "name", status);
    return strcmp(status, "ABORTED") == 0 ||
           ask_number(env, field_of(env, task, "skipResult", "L" HIERARCHICAL "Node$SkipResult;"),
                      "isSkipped", "()Z");
}

/* JUnit 4's adapters pass tests that have no getName(). Those stay unnamed, and so are ignored. */
static void name_test_case(JNIEnv *env, jobject test, const struct names *expected,
                           struct names *names)
{
    (void)expected;
    ask_text(env, test, "getName", names->method);
    if (names->method[0])
        ask_text(env, (*env)->GetObjectClass(env, test), "getName", names->class_name);
}

static void name_testng_method(JNIEnv *env, jobject method, const struct names *expected,
                               struct names *names)
{
    (void)expected;
    jobject instance = java_ask(env, method, "getInstance", "()Ljava/lang/Object;");
    if (instance)
        ask_text(env, (*env)->GetObjectClass(env, instance), "getName", names->class_name);
    if (ask_number(env, method, "isTest", "()Z"))
        ask_text(env, method, "getMethodName", names->method);
}

/* The value's toString(), less the "@hash" that Object's adds, which varies between runs. */
static void describe(JNIEnv *env, jobject value, char text[MAX_NAME])
{
    char class_name[MAX_NAME];
    ask_text(env, value, "toString", text);
    ask_text(env, (*env)->GetObjectClass(env, value), "getName", class_name);
    size_t size = strlen(class_name);
    if (strncmp(text, class_name, size) == 0 && text[size] == '@')
        text[size] = '\0';
}

static void add_testng_parameters(JNIEnv *env, jobject result, char *parameters)
{
    jobjectArray values = java_ask(env, result, "getParameters", "()[Ljava/lang/Object;");
    jsize count = values ? LESSER((*env)->GetArrayLength(env, values), MOST_PARAMETERS) : 0;
    for (jsize i = 0; i < count; i++) {
        char text[MAX_NAME] = "null";
        size_t used = strlen(parameters);
        jobject value = (*env)->GetObjectArrayElement(env, values, i);
        if (value)
            describe(env, value, text);
        snprintf(parameters + used, MAX_NAME - used, "%s%.100s", i ? ", " : "", text);
    }
}

/* TestNG's set-up and tear-down methods have their own results. They get the `expected` name. */
static void name_testng_result(JNIEnv *env, jobject result, const struct names *expected,
                               struct names *names)
{
    jobject method = java_ask(env, result, "getMethod", "()" TESTNG_METHOD);
    if (expected && (ask_number(env, method, "isBeforeMethodConfiguration", "()Z") ||
                     ask_number(env, method, "isAfterMethodConfiguration", "()Z"))) {
        *names = *expected;
        return;
    }
    name_testng_method(env, method, NULL, names);
    if (names->method[0])
        add_testng_parameters(env, result, names->parameters);
}

static bool testng_was_skipped(JNIEnv *env, jobject result)
{
    return ask_number(env, result, "getStatus", "()I") == TESTNG_SKIP;
}

const struct test_hook test_hooks[TEST_HOOKS] = {
    /* JUnit 3 */
    {{RESULT, "startTest", TAKES_TEST, 1}, HOOK_BEGINS, name_test_case},
    {{RESULT, "endTest", TAKES_TEST, 1}, HOOK_ENDS},
    /* JUnit 4 */
    {{NOTIFIER, "fireTestStarted", TAKES_DESCRIPTION, 1}, HOOK_BEGINS, name_description},
    {{NOTIFIER, "fireTestFinished", TAKES_DESCRIPTION, 1}, HOOK_ENDS},
    {{NOTIFIER, "fireTestSuiteStarted", TAKES_DESCRIPTION, 1}, HOOK_BEGINS, name_description},
    {{NOTIFIER, "fireTestSuiteFinished", TAKES_DESCRIPTION, 1}, HOOK_ENDS},
    {{NOTIFIER, "fireTestIgnored", TAKES_DESCRIPTION, 1}, HOOK_SKIPS, name_description},
    {{NOTIFIER, "fireTestAssumptionFailed", "(Lorg/junit/runner/notification/Failure;)V", 1},
     HOOK_SKIPS,
     name_description,
     .getter = {"getDescription", "()" DESCRIPTION}},
    /* JUnit 5 notifies listeners only after it constructs the test instance, so hook the task. */
    {{TASK, "execute", "()V", 0}, HOOK_BEGINS, name_task},
    {{TASK, "reportCompletion", "()V", 0}, HOOK_ENDS, .was_skipped = task_was_skipped},
    /* TestNG. The three invoker classes are those of versions 6, 7.0 to 7.4, and 7.5 on. */
    {{TESTNG "Reporter", "setCurrentTestResult", "(L" TESTNG "ITestResult;)V", 0},
     HOOK_SWITCHES,
     name_testng_result,
     testng_was_skipped},
    {{TESTNG "internal/Invoker", "invokeMethod", "(Ljava/lang/Object;" TESTNG_METHOD, 2},
     HOOK_EXPECTS,
     name_testng_method},
    {{TESTNG "internal/TestInvoker", "invokeMethod", "(L", 1},
     HOOK_EXPECTS,
     name_testng_method,
     .getter = {"getTestMethod", "()" TESTNG_METHOD}},
    {{TESTNG "internal/invokers/TestInvoker", "invokeMethod", "(L", 1},
     HOOK_EXPECTS,
     name_testng_method,
     .getter = {"getTestMethod", "()" TESTNG_METHOD}},
};
