/* A context, a queue and a kernel on the platform whose name has $PLATFORM in it; by default PoCL.
 */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define MUST(call) must((call), __LINE__)
/* Keeps a call out of tail position, so that its caller stays on the stack. */
#define STAY() __asm__ volatile("")

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel kernel;

static inline void must(cl_int status, int line)
{
    if (status != CL_SUCCESS) {
        fprintf(stderr, "line %d: OpenCL error %d\n", line, status);
        exit(70);
    }
}

static inline void open_device(void)
{
    const char *wanted = getenv("PLATFORM");
    cl_platform_id platforms[8];
    cl_uint count = 0;
    MUST(clGetPlatformIDs(8, platforms, &count));
    for (cl_uint i = 0; i < count; i++) {
        char name[256];
        MUST(clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL));
        if (strstr(name, wanted ? wanted : "Portable"))
            platform = platforms[i];
    }
    MUST(platform ? clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)
                  : CL_INVALID_PLATFORM);
    cl_int status;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status); /* the context */
    MUST(status);
    queue = clCreateCommandQueue(context, device, 0, &status); /* the queue */
    MUST(status);
}

static inline void build_kernel(void)
{
    const char *source = "kernel void twice(global int *a) { a[get_global_id(0)] *= 2; }\n"
                         "kernel void other(global int *a) { a[0] = 1; }";
    cl_int status;
    program = clCreateProgramWithSource(context, 1, &source, NULL, &status); /* the program */
    MUST(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    kernel = clCreateKernel(program, "twice", &status);
    MUST(status);
}

static inline void close_device(void)
{
    if (queue) {
        MUST(clFinish(queue));
        MUST(clReleaseCommandQueue(queue));
    }
    if (kernel)
        MUST(clReleaseKernel(kernel));
    if (program)
        MUST(clReleaseProgram(program));
    if (context)
        MUST(clReleaseContext(context));
}

#define BUFFER(bytes) clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL)
#define PART_OF(buffer) \
    clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &first_part, NULL)

static const cl_buffer_region first_part = {0, 256};

static inline cl_int touch(cl_mem buffer, cl_event *event)
{
    static const int value = 21;
    cl_int status =
        clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, event);
    STAY();
    return status;
}

static inline cl_int launch(cl_event *event)
{
    size_t size = 64;
    cl_int status = clEnqueueNDRangeKernel(/* the launch */ queue, kernel, 1, NULL, &size, NULL, 0,
                                           NULL, event);
    STAY();
    return status;
}
