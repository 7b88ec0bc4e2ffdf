/* As a library: asks for the next definition of its own function. As a program: prints the answer.
 */
#include <dlfcn.h>
#include <stdio.h>

#ifdef LIBRARY
int puts(const char *text)
{
    __typeof__(puts) *next = dlsym(RTLD_NEXT, "puts");
    return next == puts ? -1 : next("wrapped") + next(text);
}
#else
int main(void)
{
    void *self = dlopen(NULL, RTLD_NOW);
    return puts("text") < 0 || dlsym(self, "JNI_CreateJavaVM") || !dlerror() ||
           !dlsym(self, "puts") || dlerror();
}
#endif
