/* Loads the libpython that is its first argument, and runs the second twice, in two runtimes. */
#include <dlfcn.h>

static void *python;

static __attribute__((noinline)) int run_script(const char *source)
{
    ((void (*)(void))dlsym(python, "Py_Initialize"))();
    int status = ((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(source);
    ((void (*)(void))dlsym(python, "Py_Finalize"))();
    return status;
}

int main(int count, char **arguments)
{
    python = count == 3 ? dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) : 0;
    return !python || run_script(arguments[2]) || run_script(arguments[2]);
}
