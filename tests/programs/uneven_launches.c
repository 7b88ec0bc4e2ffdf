/* Ten launches of one kernel. The first takes as many steps as the argument says, the rest one. */
#include "opencl.h"

int main(int count, char **arguments)
{
    const char *source = "kernel void count_up(volatile global int *a, int steps)"
                         "{ while (steps--) ++*a; }";
    open_device();
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    MUST(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    kernel = clCreateKernel(program, "count_up", NULL);
    cl_mem buffer = BUFFER(sizeof(int));
    MUST(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
    for (int i = 0; i < 10; i++) {
        int steps = i || count < 2 ? 1 : (int)strtol(arguments[1], NULL, 10);
        MUST(clSetKernelArg(kernel, 1, sizeof steps, &steps));
        MUST(clEnqueueTask(queue, kernel, 0, NULL, NULL));
    }
    MUST(clReleaseMemObject(buffer));
    close_device();
    return 0;
}
