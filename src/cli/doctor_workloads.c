#include "cli/doctor_workloads.h"

#include "base/sys.h"

#include <dlfcn.h>
#include <string.h>

#define SPIN_NS (200 * NS_PER_MS)
#define CL_PLATFORM_NAME 0x0902

static int spin(void)
{
    volatile uint64_t state = 1;
    while (sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) < SPIN_NS)
        for (int i = 0; i < 1000000; i++)
            state = state * 3 + 1;
    return 0;
}

static int call_opencl(void)
{
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    int32_t (*list)(uint32_t room, void **platforms, uint32_t *count) =
        loader ? dlsym(loader, "clGetPlatformIDs") : NULL;
    int32_t (*ask)(void *platform, uint32_t what, size_t room, void *value, size_t *size) =
        loader ? dlsym(loader, "clGetPlatformInfo") : NULL;
    void *platform;
    size_t size;
    if (!list || !ask)
        return STATUS_NO_LOADER;
    return list(1, &platform, NULL) || ask(platform, CL_PLATFORM_NAME, 0, NULL, &size)
               ? STATUS_NO_DRIVER
               : 0;
}

int doctor_workload(const char *name)
{
    return name && strcmp(name, DOCTOR_OPENCL) == 0 ? call_opencl() : spin();
}
