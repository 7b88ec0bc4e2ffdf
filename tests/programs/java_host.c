/* Is linked against a JVM, and has Java call back into it. Its argument is the class path option.
 */
#include "opencl.h"

#include <jni.h>

static void leak(JNIEnv *env, jclass class, jint bytes)
{
    BUFFER(bytes);
    STAY();
}

int main(int count, char **arguments)
{
    static const JNINativeMethod native = {"leakNatively", "(I)V", leak};
    JavaVMOption option = {arguments[1]};
    JavaVMInitArgs settings = {JNI_VERSION_1_8, 1, &option};
    JavaVM *vm;
    JNIEnv *env;
    open_device();
    MUST(JNI_CreateJavaVM(&vm, (void **)&env, &settings));
    jclass class = (*env)->FindClass(env, "example/Plain");
    MUST((*env)->RegisterNatives(env, class, &native, 1));
    (*env)->CallStaticVoidMethod(env, class,
                                 (*env)->GetStaticMethodID(env, class, "hosted", "()V"));
    close_device();
}
