/* Times OpenCL calls with and without the probe, in turns, in one process. The bare calls go
 * straight to the driver's table, past the loader and so past its layer.
 *
 * Prints a line for each round with four times in nanoseconds: a create and release, bare and
 * recorded; and clSetKernelArg, likewise. With an argument, only creates and releases that many. */
#define CL_TARGET_OPENCL_VERSION 300
#include "base/sys.h"

#include <CL/cl_icd.h>
#include <stdio.h>
#include <stdlib.h>

#define ROUNDS 41
#define CALLS 20000
#define LIVE 1000

static cl_context context;
static cl_kernel kernel;
static cl_mem argument;

static double per_call(uint64_t start_ns)
{
    return (double)(sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / CALLS;
}

static __attribute__((noinline)) double time_lifetimes(const cl_icd_dispatch *api)
{
    uint64_t start = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < CALLS; i++)
        if (api->clReleaseMemObject(api->clCreateBuffer(context, 0, 1024, NULL, NULL)))
            exit(1);
    return per_call(start);
}

static double time_arguments(const cl_icd_dispatch *api)
{
    uint64_t start = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < CALLS; i++)
        if (api->clSetKernelArg(kernel, 0, sizeof argument, &argument))
            exit(1);
    return per_call(start);
}

static void churn(long count)
{
    static cl_mem live[LIVE];
    for (long i = 0; i < count + LIVE; i++) {
        if (i >= LIVE)
            clReleaseMemObject(live[i % LIVE]);
        if (i < count)
            live[i % LIVE] = clCreateBuffer(context, 0, 1024, NULL, NULL);
    }
}

int main(int count, char **arguments)
{
    const char *source = "kernel void nothing(global int *a) {}";
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    if (count > 1) {
        churn(strtol(arguments[1], NULL, 10));
        return clReleaseContext(context);
    }
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    kernel = clCreateKernel(program, "nothing", NULL);
    argument = clCreateBuffer(context, 0, 1024, NULL, NULL);

    const cl_icd_dispatch *bare = *(const cl_icd_dispatch **)platform;
    const cl_icd_dispatch recorded = {.clCreateBuffer = clCreateBuffer,
                                      .clReleaseMemObject = clReleaseMemObject,
                                      .clSetKernelArg = clSetKernelArg};
    for (int round = 0; round < ROUNDS; round++) {
        printf("%.1f ", time_lifetimes(bare));
        printf("%.1f ", time_lifetimes(&recorded));
        printf("%.1f ", time_arguments(bare));
        printf("%.1f\n", time_arguments(&recorded));
    }
    return 0;
}
