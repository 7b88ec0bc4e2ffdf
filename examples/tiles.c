/* Uploads the tiles of a picture, and forgets a buffer whenever a tile is blank.
 *
 *   cc -g examples/tiles.c -lOpenCL -o tiles
 *   stackfall run --gpu-memory-limit 256M ./tiles
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>

#define TILE_BYTES (32UL << 20)

static cl_int upload(cl_context context, cl_command_queue queue, int pixel)
{
    cl_int status;
    cl_mem tile = clCreateBuffer(context, CL_MEM_READ_WRITE, TILE_BYTES, NULL, &status);
    if (!tile)
        return status;
    status = clEnqueueWriteBuffer(queue, tile, CL_TRUE, 0, sizeof pixel, &pixel, 0, NULL, NULL);
    if (pixel == 0)
        return status;
    clReleaseMemObject(tile);
    return status;
}

int main(void)
{
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) != CL_SUCCESS) {
        fputs("there is no OpenCL device\n", stderr);
        return 2;
    }
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    for (int i = 0; i < 40; i++) {
        cl_int status = upload(context, queue, i % 4);
        if (status != CL_SUCCESS) {
            fprintf(stderr, "tile %d: OpenCL error %d\n", i, status);
            return 1;
        }
    }
    return 0;
}
