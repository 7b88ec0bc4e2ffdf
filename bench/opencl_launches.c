/* opencl_launches REQUESTS ANSWERS: as cuda_launches, on the first OpenCL GPU. With PROFILE=1 the
 * program times each kernel itself, which is the least that any profiler must ask of the driver. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MOST_PLATFORMS 8
#define MOST_LAUNCHES 10000

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static cl_device_id find_gpu(void)
{
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint count = 0;
    cl_device_id device;
    clGetPlatformIDs(MOST_PLATFORMS, platforms, &count);
    for (cl_uint i = 0; i < count && i < MOST_PLATFORMS; i++)
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, 1, &device, NULL) == CL_SUCCESS)
            return device;
    return NULL;
}

static void launch(cl_command_queue queue, cl_kernel kernel, long count, int profiles)
{
    static cl_event events[MOST_LAUNCHES];
    const size_t one = 1;
    for (long i = 0; i < count; i++)
        if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL,
                                   profiles ? &events[i] : NULL))
            exit(1);
    clFinish(queue);
    for (long i = 0; profiles && i < count; i++) {
        cl_ulong ns;
        clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_START, sizeof ns, &ns, NULL);
        clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_END, sizeof ns, &ns, NULL);
        clReleaseEvent(events[i]);
    }
}

int main(int count, char **arguments)
{
    const char *source = "kernel void nothing() {}";
    FILE *requests = count == 3 ? fopen(arguments[1], "r") : NULL;
    FILE *answers = requests ? fopen(arguments[2], "w") : NULL;
    cl_device_id device = find_gpu();
    if (!answers || !device)
        exit(2);
    int profiles = getenv("PROFILE") != NULL;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue =
        clCreateCommandQueue(context, device, profiles ? CL_QUEUE_PROFILING_ENABLE : 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(program, "nothing", NULL);
    for (char line[32]; fgets(line, sizeof line, requests); fflush(answers)) {
        long launches = strtol(line, NULL, 10) % MOST_LAUNCHES;
        double start = microseconds();
        launch(queue, kernel, launches, profiles);
        fprintf(answers, "%f 0\n", (microseconds() - start) / (double)launches);
    }
    exit(0);
}
