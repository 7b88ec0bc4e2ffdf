/* Work to be timed, limited and observed. What it prints must not depend on Stackfall. */
#include "modes.h"
#include "opencl.h"

#include <CL/cl_ext.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

static void work(void)
{
    static int numbers[1024] = {3};
    build_kernel();
    cl_mem a = BUFFER(sizeof numbers);
    cl_mem b = BUFFER(sizeof numbers);
    MUST(clEnqueueWriteBuffer(queue, a, CL_FALSE, 0, sizeof numbers, numbers, 0, NULL, NULL));
    MUST(clSetKernelArg(kernel, 0, sizeof a, &a));
    for (int i = 0; i < 5; i++) {
        cl_event event;
        MUST(launch(i % 2 ? &event : NULL));
        if (i % 2)
            MUST(clReleaseEvent(event));
    }
    MUST(clEnqueueFillBuffer(queue, b, numbers, sizeof *numbers, 0, 512, 0, NULL, NULL));
    MUST(clEnqueueCopyBuffer(queue, a, b, 0, 0, 256, 0, NULL, NULL));
    MUST(clEnqueueReadBuffer(queue, b, CL_TRUE, 0, 64, numbers, 0, NULL, NULL));
    printf("%d\n", numbers[0]);
    MUST(clReleaseMemObject(a));
    MUST(clReleaseMemObject(b));
}

static void describe_queue(cl_command_queue described)
{
    cl_bitfield bits = 0;
    cl_queue_properties list[8] = {0};
    size_t size = 99;
    MUST(clGetCommandQueueInfo(described, CL_QUEUE_PROPERTIES, sizeof bits, &bits, NULL));
    cl_int status =
        clGetCommandQueueInfo(described, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list, &size);
    printf("bits %lu; list %d, %zu bytes: %lu %lu\n", (long)bits, status, size, (long)list[0],
           (long)list[1]);
    printf("too small: %d\n",
           clGetCommandQueueInfo(described, CL_QUEUE_PROPERTIES_ARRAY, 1, list, NULL));

    static const int value = 1;
    cl_mem buffer = BUFFER(64);
    cl_event gate = clCreateUserEvent(context, NULL);
    cl_event event;
    cl_uint references;
    cl_ulong time;
    MUST(clEnqueueWriteBuffer(described, buffer, CL_FALSE, 0, sizeof value, &value, 1, &gate,
                              &event));
    MUST(clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, sizeof references, &references, NULL));
    MUST(clSetUserEventStatus(gate, CL_COMPLETE));
    MUST(clFinish(described));
    printf("%u references; time %d\n", references,
           clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    MUST(clReleaseEvent(event));
    MUST(clReleaseEvent(gate));
    MUST(clReleaseMemObject(buffer));
}

static void observe(void)
{
    const cl_queue_properties *lists[] = {
        NULL,
        (cl_queue_properties[]){0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, 0, 0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0},
        (cl_queue_properties[]){CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0},
        (cl_queue_properties[]){12345, 1, 0}};
    describe_queue(queue);
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        cl_int status;
        cl_command_queue other =
            clCreateCommandQueueWithProperties(context, device, lists[i], &status);
        printf("queue %zu: %d\n", i, status);
        if (other) {
            describe_queue(other);
            MUST(clReleaseCommandQueue(other));
        }
    }
    cl_int status = 0;
    printf("%p ", (void *)clCreateBuffer(context, 0, 0, NULL, &status));
    printf("%d %d %d\n", status, clReleaseMemObject(NULL), touch(NULL, NULL));
    printf("%p\n", clGetExtensionFunctionAddressForPlatform(platform, "clNoSuchFunction"));
    errno = EDOM;
    cl_mem buffer = BUFFER(64);
    printf("errno %d\n", errno == EDOM);
    MUST(clReleaseMemObject(buffer));
}

/* For a limit of 10 MiB. */
static void limited(void)
{
    build_kernel();
    cl_mem idle = BUFFER(64 * MIB);
    cl_mem first = BUFFER(6 * MIB); /* the holder */
    cl_mem second = BUFFER(6 * MIB);
    cl_mem small = BUFFER(4 * MIB);
    cl_mem part = PART_OF(first);
    printf("through its part %d\n", touch(part, NULL));
    printf("again %d\n", touch(first, NULL));
    printf("second %d\n", touch(second, NULL));
    MUST(clSetKernelArg(kernel, 0, sizeof second, &second));
    printf("as an argument %d\n", launch(NULL));
    printf("with one that fits %d\n",
           clEnqueueCopyBuffer(queue, small, second, 0, 0, 4, 0, NULL, NULL));
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 4 * MIB, 0);
    printf("shared %d %d\n", !!shared, !!clSVMAlloc(context, CL_MEM_READ_WRITE, 1, 0));
    clSVMFree(context, shared);
    printf("to the brim %d\n", touch(small, NULL));
    MUST(clReleaseMemObject(first));
    printf("while the part lives %d\n", launch(NULL));
    MUST(clReleaseMemObject(part));
    printf("afterwards %d\n", launch(NULL));
    cl_ulong size;
    MUST(clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof size, &size, NULL));
    printf("size %lu\n", (long)(size / MIB));
    MUST(clFinish(queue));
    MUST(clReleaseMemObject(idle));
    MUST(clReleaseMemObject(second));
    MUST(clReleaseMemObject(small));
}

static cl_event gate;
static int flag;

static void *write_when_let(void *buffer)
{
    MUST(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof flag, &flag, 1, &gate, NULL));
    return NULL;
}

/* For the same limit: another thread is still within the call that took the memory. */
static void limited_meanwhile(void)
{
    pthread_t thread;
    gate = clCreateUserEvent(context, NULL);
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 3 * MIB, 0);
    MUST(touch(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 3 * MIB, shared, NULL), NULL));
    MUST(pthread_create(&thread, NULL, write_when_let, BUFFER(6 * MIB)));
    while ((shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 2 * MIB, 0))) {
        clSVMFree(context, shared);
        usleep(100000);
    }
    MUST(clSetUserEventStatus(gate, CL_COMPLETE));
    pthread_join(thread, NULL);
}

static void raise_flag(cl_context gone, void *unused)
{
    __atomic_store_n(&flag, 1, __ATOMIC_RELEASE);
}

/* Waits for its context to go, with a command in flight that it never waits for. */
static void destructor(void)
{
    cl_mem buffer = BUFFER(64 * MIB);
    MUST(clSetContextDestructorCallback(context, raise_flag, NULL));
    MUST(clEnqueueFillBuffer(queue, buffer, &flag, sizeof flag, 0, 64 * MIB, 0, NULL, NULL));
    MUST(clReleaseMemObject(buffer));
    MUST(clReleaseCommandQueue(queue));
    MUST(clReleaseContext(context));
    while (!__atomic_load_n(&flag, __ATOMIC_ACQUIRE))
        usleep(100);
    exit(0);
}

static void enqueue_next(cl_event event, cl_int state, void *buffer)
{
    static int value;
    static int rounds;
    if (event)
        MUST(clReleaseEvent(event));
    if (++rounds > 20000) {
        raise_flag(NULL, NULL);
        return;
    }
    cl_event opener = clCreateUserEvent(context, NULL);
    MUST(
        clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof value, &value, 1, &opener, &event));
    MUST(clSetEventCallback(event, CL_COMPLETE, enqueue_next, buffer));
    MUST(clSetUserEventStatus(opener, CL_COMPLETE));
    MUST(clReleaseEvent(opener));
}

/* Each command's callback enqueues the next, and nothing else calls OpenCL. */
static void chain(void)
{
    enqueue_next(NULL, 0, BUFFER(64));
    while (!__atomic_load_n(&flag, __ATOMIC_ACQUIRE))
        usleep(100);
    _exit(0);
}

/* For two devices, and the same limit. */
static void two_devices(void)
{
    cl_device_id devices[2];
    MUST(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices, NULL));
    for (int i = 0; i < 4; i++) {
        context = clCreateContext(NULL, 1, &devices[i % 2], NULL, NULL, NULL);
        queue = clCreateCommandQueue(context, devices[i % 2], 0, NULL);
        printf("%d\n", touch(BUFFER(6 * MIB), NULL));
    }
}

/* Fills a real device. */
static void exhaust(void)
{
    cl_ulong size;
    MUST(clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof size, &size, NULL));
    for (int i = 0; i < 40; i++) {
        cl_mem buffer = BUFFER(size / 16); /* fills the device */
        cl_int status = touch(buffer, NULL);
        if (status) {
            MUST(clReleaseMemObject(buffer));
            printf("%d %d %lu\n", status, i, (long)(size / 16));
            return;
        }
    }
}

/* The event comes from a function that is not in the dispatch table, at a handle just freed. */
static void extension(void)
{
#ifdef cl_khr_command_buffer
#define FETCH(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name))
    cl_command_buffer_khr commands = FETCH(clCreateCommandBufferKHR)(1, &queue, NULL, NULL);
    clEnqueueCommandBufferKHR_fn enqueue = FETCH(clEnqueueCommandBufferKHR);
    MUST(FETCH(clFinalizeCommandBufferKHR)(commands));
    for (int i = 0; i < 10; i++) {
        cl_event event;
        MUST(clReleaseEvent(clCreateUserEvent(context, NULL)));
        MUST(enqueue(0, NULL, commands, 0, NULL, &event)); /* by extension */
        MUST(clFinish(queue));
        if (i)
            MUST(clReleaseEvent(event));
    }
#endif
}

int main(int count, char **arguments)
{
    static const struct mode modes[] = {
        MODE(work),  MODE(observe),     MODE(limited), MODE(limited_meanwhile), MODE(destructor),
        MODE(chain), MODE(two_devices), MODE(exhaust), MODE(extension),         {0}};
    open_device();
    int status = run_mode(modes, arguments);
    close_device();
    return status;
}
