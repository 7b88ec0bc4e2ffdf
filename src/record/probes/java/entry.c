/* Attaches to a running JVM, and requests only JVMTI capabilities that a debugger can share. */
#include "record/probes/java/java.h"
#include "record/probes/java/watch.h"

#include <dlfcn.h>

const struct agent_api *agent;
JavaVM *java_vm;
jvmtiEnv *jvmti;

static jint (*real_create)(JavaVM **vm, void **env, void *arguments);

static bool meet_agent(void)
{
    agent = dlsym(RTLD_DEFAULT, AGENT_API_SYMBOL);
    if (!agent || agent->size < sizeof *agent)
        return false;
    agent->add_frame_provider(&java_frames);
    return true;
}

static void join(JavaVM *vm)
{
    static const jvmtiCapabilities wanted = {.can_get_source_file_name = 1,
                                             .can_get_line_numbers = 1};
    java_vm = vm;
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK) {
        agent->tell(NOTE_JAVA_UNAVAILABLE, 0, "this JVM has no JVMTI.");
        return;
    }
    (*jvmti)->AddCapabilities(jvmti, &wanted);
    if (!java_tests_start())
        agent->tell(NOTE_JAVA_UNAVAILABLE, 0,
                    "this JVM does not report the classes that it loads.");
}

static jint create_java_vm(JavaVM **vm, void **env, void *arguments)
{
    jint status = real_create(vm, env, arguments);
    if (status == JNI_OK && !java_vm)
        join(*vm);
    return status;
}

EXPORTED java_wrap_hook stackfall_java_wrap;
EXPORTED java_join_hook stackfall_java_join;

void *stackfall_java_wrap(void *create)
{
    real_create = create;
    return meet_agent() ? (void *)create_java_vm : create;
}

bool stackfall_java_join(void *list)
{
    jint (*list_vms)(JavaVM * *vms, jsize room, jsize * count) = list;
    JavaVM *vm;
    jsize count = 0;
    void *env;
    if (!java_vm && list_vms(&vm, 1, &count) == JNI_OK && count &&
        (*vm)->GetEnv(vm, &env, JNI_VERSION_1_6) == JNI_OK && meet_agent())
        join(vm);
    return java_vm;
}
