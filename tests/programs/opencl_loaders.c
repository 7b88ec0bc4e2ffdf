/* Opens each loader that it is given, as JOCL does, and leaks a buffer of 1000 bytes through the
 * first, 2000 through the second, and so on. It closes each with a command in flight. $DEEPBIND and
 * $IDLE change how. */
#include "opencl.h"

#include <dlfcn.h>

#define CALL(name) ((__typeof__(name) *)dlsym(loader, #name))

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        void *loader = dlopen(arguments[i], RTLD_NOW | (getenv("DEEPBIND") ? RTLD_DEEPBIND : 0));
        cl_uint platforms = 0;
        if (!loader || getenv("IDLE"))
            return !loader;
        MUST(CALL(clGetPlatformIDs)(1, &platform, &platforms));
        MUST(CALL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
        context = CALL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
        queue = CALL(clCreateCommandQueue)(context, device, 0, NULL);
        cl_mem buffer = CALL(clCreateBuffer)(context, 0, 1000 * (size_t)i, NULL, NULL);
        MUST(CALL(clEnqueueWriteBuffer)(queue, buffer, CL_FALSE, 0, sizeof first_part, &first_part,
                                        0, NULL, NULL));
        MUST(CALL(clReleaseCommandQueue)(queue));
        MUST(CALL(clReleaseContext)(context));
        printf("%u platforms\n", platforms);
        dlclose(loader);
    }
}
