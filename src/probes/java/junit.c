/* Names JUnit's tests. Breakpoints would do, but only one agent may have them, and that must be the
 * debugger. So a few of JUnit's own methods get a call added as their classes are loaded. */
#include "probes/java/class_file.h"
#include "probes/java/java.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOTIFIER "org/junit/runner/notification/RunNotifier"
#define TAKES_DESCRIPTION "(Lorg/junit/runner/Description;)V"
#define TASK "org/junit/platform/engine/support/hierarchical/NodeTestTask"
#define GIVES_STRING "()Ljava/lang/String;"
#define GIVES_OPTIONAL "()Ljava/util/Optional;"

#define MAX_NAME 1024
#define MOST_ANCESTORS 16
#define LOCAL_REFERENCES 256

enum moment {
    DESCRIPTION_BEGINS,
    DESCRIPTION_ENDS,
    TASK_BEGINS,
    TASK_ENDS,
};

/* JUnit 5's listeners hear of a test only after its instance is made, so its task is used. */
static const struct class_hook hooks[] = {
    {NOTIFIER, "fireTestStarted", TAKES_DESCRIPTION, 1, DESCRIPTION_BEGINS},
    {NOTIFIER, "fireTestFinished", TAKES_DESCRIPTION, 1, DESCRIPTION_ENDS},
    {NOTIFIER, "fireTestSuiteStarted", TAKES_DESCRIPTION, 1, DESCRIPTION_BEGINS},
    {NOTIFIER, "fireTestSuiteFinished", TAKES_DESCRIPTION, 1, DESCRIPTION_ENDS},
    {TASK, "execute", "()V", 0, TASK_BEGINS},
    {TASK, "reportCompletion", "()V", 0, TASK_ENDS},
};

struct names {
    char class_name[MAX_NAME];
    char method[MAX_NAME];
    char parameters[MAX_NAME];
};

struct open_test {
    struct open_test *next;
    jobject subject; /* a global reference */
    struct test_ticket ticket;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct open_test *open_tests;

static bool failed(JNIEnv *env)
{
    bool thrown = (*env)->ExceptionCheck(env);
    if (thrown)
        (*env)->ExceptionClear(env);
    return thrown;
}

/* Calls a method that takes nothing, or a null. Returns NULL if `object` is, or lacks it. */
static jobject ask(JNIEnv *env, jobject object, const char *name, const char *signature)
{
    if (!object)
        return NULL;
    jclass class = (*env)->GetObjectClass(env, object);
    jmethodID method = (*env)->GetMethodID(env, class, name, signature);
    (*env)->DeleteLocalRef(env, class);
    if (failed(env))
        return NULL;
    jobject answer = (*env)->CallObjectMethod(env, object, method, NULL);
    return failed(env) ? NULL : answer;
}

static jobject ask_optional(JNIEnv *env, jobject object, const char *name)
{
    return ask(env, ask(env, object, name, GIVES_OPTIONAL), "orElse",
               "(Ljava/lang/Object;)Ljava/lang/Object;");
}

/* JNI's own strings are not quite UTF-8: they spell characters beyond 16 bits in two halves. */
static void ask_text(JNIEnv *env, jobject object, const char *name, char text[MAX_NAME])
{
    jstring string = ask(env, object, name, GIVES_STRING);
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
    failed(env);
}

/* A parameterised test is "method[parameters]", in a suite named "[parameters]". */
static void name_description(JNIEnv *env, jobject description, struct names *names)
{
    ask_text(env, description, "getClassName", names->class_name);
    ask_text(env, description, "getMethodName", names->method);
    if (!names->method[0] && !ask(env, description, "getTestClass", "()Ljava/lang/Class;"))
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
    jobject id = ask(env, descriptor, "getUniqueId", "()Lorg/junit/platform/engine/UniqueId;");
    ask_text(env, ask(env, id, "getLastSegment", "()Lorg/junit/platform/engine/UniqueId$Segment;"),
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

static void name_task(JNIEnv *env, jobject task, struct names *names)
{
    jfieldID field = (*env)->GetFieldID(env, (*env)->GetObjectClass(env, task), "testDescriptor",
                                        "Lorg/junit/platform/engine/TestDescriptor;");
    jobject descriptor = failed(env) ? NULL : (*env)->GetObjectField(env, task, field);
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

static void begin(JNIEnv *env, jobject subject, enum moment moment)
{
    struct names names = {0};
    if (moment == TASK_BEGINS)
        name_task(env, subject, &names);
    else
        name_description(env, subject, &names);
    struct open_test *test = names.class_name[0] ? malloc(sizeof *test) : NULL;
    if (!test)
        return;
    test->subject = (*env)->NewGlobalRef(env, subject);
    test->ticket = agent->test_begin(names.class_name, names.method, names.parameters);
    pthread_mutex_lock(&lock);
    test->next = open_tests;
    open_tests = test;
    pthread_mutex_unlock(&lock);
}

/* Some runners make a new description for the end of a test. */
static bool is_equal(JNIEnv *env, jobject a, jobject b)
{
    jclass class = (*env)->GetObjectClass(env, a);
    jmethodID equals = (*env)->GetMethodID(env, class, "equals", "(Ljava/lang/Object;)Z");
    (*env)->DeleteLocalRef(env, class);
    bool equal = !failed(env) && (*env)->CallBooleanMethod(env, a, equals, b);
    return !failed(env) && equal;
}

static void end(JNIEnv *env, jobject subject)
{
    pthread_mutex_lock(&lock);
    struct open_test **link = &open_tests;
    while (*link && !is_equal(env, (*link)->subject, subject))
        link = &(*link)->next;
    struct open_test *test = *link;
    if (test)
        *link = test->next;
    pthread_mutex_unlock(&lock);
    if (!test)
        return;
    agent->test_end(test->ticket);
    (*env)->DeleteGlobalRef(env, test->subject);
    free(test);
}

static void JNICALL on_hook(JNIEnv *env, jclass class, jobject subject, jint moment)
{
    (void)class;
    if (!subject || (*env)->EnsureLocalCapacity(env, LOCAL_REFERENCES) != JNI_OK)
        failed(env);
    else if (moment == DESCRIPTION_BEGINS || moment == TASK_BEGINS)
        begin(env, subject, moment);
    else
        end(env, subject);
}

static void JNICALL on_class_file(jvmtiEnv *tools, JNIEnv *env, jclass redefined, jobject loader,
                                  const char *name, jobject domain, jint old_size,
                                  const unsigned char *bytes, jint *size_out,
                                  unsigned char **bytes_out)
{
    (void)env, (void)redefined, (void)loader, (void)domain;
    if (!name || (strcmp(name, NOTIFIER) != 0 && strcmp(name, TASK) != 0))
        return;
    size_t size = (size_t)old_size;
    uint8_t *changed = class_file_add_hooks(bytes, &size, name, hooks, COUNT_OF(hooks));
    if (changed && (*tools)->Allocate(tools, (jlong)size, bytes_out) == JVMTI_ERROR_NONE) {
        memcpy(*bytes_out, changed, size);
        *size_out = (jint)size;
    }
    free(changed);
}

static void JNICALL on_class_prepared(jvmtiEnv *tools, JNIEnv *env, jthread thread, jclass class)
{
    static const JNINativeMethod hook = {HOOK_NAME, HOOK_SIGNATURE, on_hook};
    char *signature = NULL;
    (void)thread;
    (*tools)->GetClassSignature(tools, class, &signature, NULL);
    if (signature &&
        (strcmp(signature, "L" NOTIFIER ";") == 0 || strcmp(signature, "L" TASK ";") == 0) &&
        (*env)->RegisterNatives(env, class, &hook, 1) != JNI_OK) {
        failed(env);
        agent->tell(NOTE_JAVA_UNAVAILABLE, 0, "this version of JUnit is not known.");
    }
    java_free(signature);
}

/* A class may be changed only if its new method will be bound. */
bool junit_start(void)
{
    static const jvmtiEventCallbacks callbacks = {.ClassFileLoadHook = on_class_file,
                                                  .ClassPrepare = on_class_prepared};
    return (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) == JVMTI_ERROR_NONE &&
           (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_CLASS_PREPARE,
                                              NULL) == JVMTI_ERROR_NONE &&
           (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK,
                                              NULL) == JVMTI_ERROR_NONE;
}
