/* Tracks the running test. JVMTI breakpoints would work, but only one JVMTI agent can have them,
 * and a debugger needs them. So a call is inserted into a few framework methods as they load. */
#include "record/probes/java/frameworks.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define LOCAL_REFERENCES 256

struct open_test {
    struct open_test *next;
    jobject subject; /* a global reference */
    pthread_t thread;
    struct names names;
    struct test_ticket ticket;
};

static struct class_hook places[TEST_HOOKS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct open_test *open_tests;
static pthread_key_t expected_key;
static __thread struct open_test *switched_to;

/* Detects duplicates: when one framework runs another's tests, both report each test. */
static bool is_open_here(const struct names *names)
{
    const struct open_test *test = open_tests;
    while (test && (!pthread_equal(test->thread, pthread_self()) ||
                    strcmp(test->names.method, names->method) != 0 ||
                    strcmp(test->names.class_name, names->class_name) != 0 ||
                    strcmp(test->names.parameters, names->parameters) != 0))
        test = test->next;
    return test;
}

/* Returns NULL if the subject is not a test, or the test is already open on this thread. */
static struct open_test *begin(JNIEnv *env, jobject subject, const struct test_hook *hook)
{
    struct open_test *test = calloc(1, sizeof *test);
    if (!test)
        return NULL;
    const struct names *names = &test->names;
    hook->name(env, subject, pthread_getspecific(expected_key), &test->names);
    pthread_mutex_lock(&lock);
    bool is_new = names->class_name[0] && !is_open_here(names);
    pthread_mutex_unlock(&lock);
    if (!is_new) {
        free(test);
        return NULL;
    }
    test->subject = (*env)->NewGlobalRef(env, subject);
    test->thread = pthread_self();
    test->ticket = agent->test_begin(names->class_name, names->method, names->parameters);
    return test;
}

static void end(JNIEnv *env, struct open_test *test, const struct test_hook *hook)
{
    if (!test)
        return;
    test->ticket.was_skipped |=
        hook->meaning == HOOK_SKIPS || (hook->was_skipped && hook->was_skipped(env, test->subject));
    agent->test_end(test->ticket);
    (*env)->DeleteGlobalRef(env, test->subject);
    free(test);
}

static void keep(struct open_test *test)
{
    if (!test)
        return;
    pthread_mutex_lock(&lock);
    test->next = open_tests;
    open_tests = test;
    pthread_mutex_unlock(&lock);
}

/* Uses equals(), since some runners create a new Description object for the end of a test. */
static bool is_equal(JNIEnv *env, jobject a, jobject b)
{
    jclass class = (*env)->GetObjectClass(env, a);
    jmethodID equals = (*env)->GetMethodID(env, class, "equals", "(Ljava/lang/Object;)Z");
    (*env)->DeleteLocalRef(env, class);
    bool equal = !java_failed(env) && (*env)->CallBooleanMethod(env, a, equals, b);
    return !java_failed(env) && equal;
}

static struct open_test *take(JNIEnv *env, jobject subject)
{
    pthread_mutex_lock(&lock);
    struct open_test **link = &open_tests;
    while (*link && !is_equal(env, (*link)->subject, subject))
        link = &(*link)->next;
    struct open_test *test = *link;
    if (test)
        *link = test->next;
    pthread_mutex_unlock(&lock);
    return test;
}

static void skip(JNIEnv *env, jobject subject, const struct test_hook *hook)
{
    struct open_test *test = take(env, subject);
    if (test)
        test->ticket.was_skipped = true;
    else
        end(env, begin(env, subject, hook), hook);
    keep(test);
}

static void expect(JNIEnv *env, jobject subject, const struct test_hook *hook)
{
    struct names *names = calloc(1, sizeof *names);
    if (names)
        hook->name(env, subject, NULL, names);
    free(pthread_getspecific(expected_key));
    pthread_setspecific(expected_key, names);
}

static void JNICALL on_hook(JNIEnv *env, jclass class, jobject subject, jint code)
{
    const struct test_hook *hook = &test_hooks[code];
    (void)class;
    if ((*env)->EnsureLocalCapacity(env, LOCAL_REFERENCES) != JNI_OK) {
        java_failed(env);
        return;
    }
    subject = *hook->getter ? java_ask(env, subject, hook->getter[0], hook->getter[1]) : subject;
    if (hook->meaning == HOOK_SWITCHES) {
        end(env, switched_to, hook);
        switched_to = subject ? begin(env, subject, hook) : NULL;
    } else if (subject && hook->meaning == HOOK_BEGINS) {
        keep(begin(env, subject, hook));
    } else if (subject && hook->meaning == HOOK_ENDS) {
        end(env, take(env, subject), hook);
    } else if (subject) {
        (hook->meaning == HOOK_SKIPS ? skip : expect)(env, subject, hook);
    }
}

/* Returns one of the class's hooks, or NULL. */
static const struct test_hook *hook_of(const char *name, size_t size)
{
    for (size_t i = 0; i < TEST_HOOKS; i++)
        if (strncmp(places[i].class_name, name, size) == 0 && !places[i].class_name[size])
            return &test_hooks[i];
    return NULL;
}

static void JNICALL on_class_file(jvmtiEnv *tools, JNIEnv *env, jclass redefined, jobject loader,
                                  const char *name, jobject domain, jint old_size,
                                  const unsigned char *bytes, jint *size_out,
                                  unsigned char **bytes_out)
{
    (void)env, (void)redefined, (void)loader, (void)domain;
    if (!name || !hook_of(name, strlen(name)))
        return;
    size_t size = (size_t)old_size;
    uint8_t *changed = class_file_add_hooks(bytes, &size, name, places, TEST_HOOKS);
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
    const struct test_hook *known =
        signature ? hook_of(signature + 1, strlen(signature) - 2) : NULL;
    if (known && (*env)->RegisterNatives(env, class, &hook, 1) != JNI_OK) {
        java_failed(env);
        if (known->meaning != HOOK_EXPECTS)
            agent->tell(NOTE_JAVA_UNAVAILABLE, 0,
                        "this version of the test framework is not known.");
    }
    java_free(signature);
}

/* Enables ClassPrepare first: a class may be rewritten only if its native hook will be bound. */
bool java_tests_start(void)
{
    static const jvmtiEventCallbacks callbacks = {.ClassFileLoadHook = on_class_file,
                                                  .ClassPrepare = on_class_prepared};
    for (size_t i = 0; i < TEST_HOOKS; i++) {
        places[i] = test_hooks[i].place;
        places[i].code = (uint8_t)i;
    }
    return pthread_key_create(&expected_key, free) == 0 &&
           (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) == JVMTI_ERROR_NONE &&
           (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_CLASS_PREPARE,
                                              NULL) == JVMTI_ERROR_NONE &&
           (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK,
                                              NULL) == JVMTI_ERROR_NONE;
}
