/* Leaks and misuse of each kind. The tests find lines by their comments. */
#include "modes.h"
#include "opencl.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void every_kind(void)
{
    static const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    const cl_image_desc shape = {
        .image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 64, .image_height = 32};
    build_kernel();
    for (int i = 0; i < 3; i++) {
        const char *source = "kernel void none() {}";
        cl_event event;
        cl_mem buffer = BUFFER(1024);                                          /* a buffer */
        PART_OF(buffer);                                                       /* a sub-buffer */
        clCreateImage(context, CL_MEM_READ_ONLY, &format, &shape, NULL, NULL); /* an image */
        clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0);                       /* shared memory */
        clEnqueueMarkerWithWaitList(queue, 0, NULL, &event);                   /* an event */
        clCreateUserEvent(context, NULL);                                      /* a user event */
        clCreateKernel(program, "twice", NULL);                                /* a kernel */
        clCreateProgramWithSource(context, 1, &source, NULL, NULL);            /* a program */
        clCreateSampler(context, 0, CL_ADDRESS_NONE, CL_FILTER_NEAREST, NULL); /* a sampler */
        clCreateCommandQueueWithProperties(context, device, NULL, NULL);       /* a queue */
        clCreateContext(NULL, 1, &device, NULL, NULL, NULL);                   /* a context */
    }
}

static void held_once(void)
{
    cl_kernel all[2];
    build_kernel();
    MUST(clCreateKernelsInProgram(program, 2, all, NULL));
    exit(0);
}

static void kept_alive(void)
{
    cl_mem parent = BUFFER(MIB); /* the parent */
    PART_OF(parent);             /* the leaked part */
    MUST(clReleaseMemObject(parent));
}

static __attribute__((noinline)) void borrow(cl_mem buffer)
{
    MUST(clRetainMemObject(buffer));
    MUST(clReleaseMemObject(buffer));
}

static __attribute__((noinline)) void wrap(cl_mem buffer)
{
    MUST(clRetainMemObject(buffer)); /* one retain too many */
}

static void retained(void)
{
    cl_mem buffer = BUFFER(512);
    borrow(buffer);
    wrap(buffer);
    borrow(buffer);
    MUST(clReleaseMemObject(buffer));
}

static __attribute__((noinline)) void take(cl_mem buffer)
{
    MUST(clRetainMemObject(buffer));
}

static __attribute__((noinline)) void give_back(cl_mem buffer)
{
    MUST(clReleaseMemObject(buffer));
}

static __attribute__((noinline)) void borrow_in_parts(size_t size, int times)
{
    cl_mem buffer = BUFFER(size);
    for (int i = 0; i < times; i++) {
        take(buffer);
        give_back(buffer);
    }
}

static void balanced(void)
{
    borrow_in_parts(300, 3);
    STAY();
}

static __attribute__((noinline)) void use(cl_mem buffer, int turn)
{
    take(buffer);
    if (turn < 2)
        give_back(buffer);
    else
        MUST(clReleaseMemObject(buffer));
    STAY();
}

/* One of the releases runs as often as the retain that has none. */
static void equal_counts(void)
{
    cl_mem buffer = BUFFER(300);
    for (volatile int turn = 0; turn < 5; turn++)
        use(buffer, turn);
    for (volatile int turn = 0; turn < 3; turn++)
        MUST(clRetainMemObject(buffer)); /* as often by chance */
    MUST(clReleaseMemObject(buffer));
}

/* The number is that of a buffer that has gone. */
static void number_like_a_handle(void)
{
    const char *source = "kernel void add(global ulong *sum, ulong more) { *sum += more; }";
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    MUST(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    kernel = clCreateKernel(program, "add", NULL);
    cl_mem sum = BUFFER(4096);
    cl_mem gone = BUFFER(8);
    cl_ulong number = (cl_ulong)gone;
    MUST(clReleaseMemObject(gone));
    MUST(clSetKernelArg(kernel, 0, sizeof(cl_mem), &sum));
    MUST(clSetKernelArg(kernel, 1, sizeof number, &number));
    MUST(launch(NULL));
    MUST(clReleaseMemObject(sum));
}

static void ambiguous(void)
{
    cl_mem buffer = BUFFER(512);
    MUST(clRetainMemObject(buffer)); /* either this */
    MUST(clRetainMemObject(buffer)); /* or that */
    MUST(clReleaseMemObject(buffer));
    MUST(clReleaseMemObject(buffer));
    for (int i = 0; i < 9; i++)
        MUST(clRetainCommandQueue(queue));
}

static void variants(void)
{
    const char *options[] = {"-DN=1", "-DN=2"};
    char text[64] = "kernel void f(global int *a) { *a = N; }";
    const char *source = text;
    for (int i = 0; i < 2; i++) {
        cl_program variant = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
        MUST(clBuildProgram(variant, 0, NULL, options[i], NULL, NULL));
        clCreateKernel(variant, "f", NULL);
    }
    for (int i = 0; i < 1000; i++) {
        snprintf(text, sizeof text, "// %d", i);
        clCreateProgramWithSource(context, 1, &source, NULL, NULL); /* generated */
    }
}

/* The waiting command holds the driver's object, so the program survives its mistake. */
static void leak_and_over_release(void)
{
    static const int value = 1;
    BUFFER(2048); /* the one leak */
    cl_event gate = clCreateUserEvent(context, NULL);
    cl_mem buffer = BUFFER(4096);
    for (int i = 0; i < 2; i++)
        MUST(
            clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof value, &value, 1, &gate, NULL));
    MUST(clReleaseEvent(gate));
    MUST(clReleaseMemObject(buffer)); /* the rightful release */
    MUST(clReleaseMemObject(buffer)); /* the over-release */
    _exit(0);
}

static void double_release(void)
{
    cl_mem buffer = BUFFER(4096);
    MUST(clReleaseMemObject(buffer)); /* the first of two */
    clReleaseMemObject(buffer);       /* the second of two */
    _exit(0);
}

static void used_after_release(void)
{
    build_kernel();
    cl_mem buffer = BUFFER(4096);
    cl_mem part = PART_OF(buffer);
    MUST(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    MUST(clReleaseMemObject(buffer)); /* too early */
    launch(NULL);
    touch(buffer, NULL);
    MUST(clFinish(queue));
    MUST(clReleaseMemObject(part));
}

static void still_mapped(void)
{
    cl_mem buffer = BUFFER(4096);
    void *first =
        clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 64, 0, NULL, NULL, NULL);
    clEnqueueMapBuffer(/* never unmapped */ queue, buffer, CL_TRUE, CL_MAP_READ, 128, 64, 0, NULL,
                       NULL, NULL);
    MUST(clEnqueueUnmapMemObject(queue, buffer, first, 0, NULL, NULL));
    MUST(clFinish(queue));
    MUST(clReleaseMemObject(buffer));
}

static void invalid_free(void)
{
    char *memory = clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0);
    clSVMFree(context, memory + 64); /* not its start */
    clSVMFree(context, memory);
}

static void use_in_callback(cl_event event, cl_int state, void *done)
{
    cl_command_type type;
    MUST(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
    __atomic_store_n((int *)done, 1, __ATOMIC_RELEASE);
}

/* Everything here is allowed, and looks like a mistake to a naive count. */
static void unusual_but_right(void)
{
    cl_mem parent = BUFFER(4096);
    cl_mem part = PART_OF(parent);
    size_t size;
    MUST(clReleaseMemObject(parent));
    MUST(clGetMemObjectInfo(part, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof parent, &parent, NULL));
    MUST(clGetMemObjectInfo(parent, CL_MEM_SIZE, sizeof size, &size, NULL));
    MUST(clRetainMemObject(parent));
    MUST(clReleaseMemObject(part));
    MUST(touch(parent, NULL));
    MUST(clReleaseMemObject(parent));

    cl_event gate = clCreateUserEvent(context, NULL);
    cl_event event;
    int done = 0;
    MUST(clEnqueueMarkerWithWaitList(queue, 1, &gate, &event));
    MUST(clSetEventCallback(event, CL_COMPLETE, use_in_callback, &done));
    MUST(clReleaseEvent(event));
    MUST(clSetUserEventStatus(gate, CL_COMPLETE));
    MUST(clFinish(queue));
    MUST(clReleaseEvent(gate));
    while (!__atomic_load_n(&done, __ATOMIC_ACQUIRE))
        usleep(100);

    char *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0);
    MUST(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, shared, 4096, 0, NULL, NULL));
    MUST(clEnqueueSVMUnmap(queue, shared, 0, NULL, NULL));
    MUST(clEnqueueSVMFree(queue, 1, (void **)&shared, NULL, NULL, 0, NULL, NULL));
    MUST(clRetainDevice(device));
    MUST(clReleaseDevice(device));
    MUST(clReleaseDevice(device));
}

static void growing(void)
{
    static cl_event kept[300], batch[30], pool[40];
    cl_mem buffer = BUFFER(64);
    for (size_t i = 0; i < 40; i++)
        pool[i] = clCreateUserEvent(context, NULL);
    for (size_t i = 0; i < 300; i++) {
        MUST(touch(buffer, &batch[i % 30]));
        MUST(clEnqueueMarkerWithWaitList(queue, 0, NULL, &kept[i])); /* only grows */
        for (size_t j = 0; i % 30 == 29 && j < 30; j++)
            MUST(clReleaseEvent(batch[j]));
    }
    for (size_t i = 0; i < 300; i++)
        MUST(clReleaseEvent(kept[i]));
    for (size_t i = 0; i < 40; i++)
        MUST(clReleaseEvent(pool[i]));
    MUST(clReleaseMemObject(buffer));
}

static void two_callers(void)
{
    cl_mem buffer = BUFFER(64);
    for (int i = 0; i < 3; i++)
        MUST(touch(buffer, NULL)); /* thrice */
    MUST(touch(buffer, NULL));     /* once */
}

static void peak(void)
{
    cl_mem early = BUFFER(MIB);   /* before the peak */
    cl_mem top = BUFFER(4 * MIB); /* at the peak */
    MUST(clReleaseMemObject(top));
    cl_mem late = BUFFER(2 * MIB);
    MUST(clReleaseMemObject(early));
    MUST(clReleaseMemObject(late));
    for (int i = 0; i < 3; i++)
        BUFFER(0); /* fails */
}

static void killed(void)
{
    BUFFER(MIB); /* held when killed */
    raise(SIGKILL);
}

static void forking(void)
{
    cl_mem inherited = BUFFER(1024);
    if (fork() == 0) {
        MUST(clReleaseMemObject(inherited));
        BUFFER(333); /* the child's */
        _exit(0);
    }
    wait(NULL);
    MUST(clReleaseMemObject(inherited));
}

int main(int count, char **arguments)
{
    static const struct mode modes[] = {MODE(every_kind),
                                        MODE(held_once),
                                        MODE(kept_alive),
                                        MODE(retained),
                                        MODE(ambiguous),
                                        MODE(balanced),
                                        MODE(equal_counts),
                                        MODE(number_like_a_handle),
                                        MODE(variants),
                                        MODE(leak_and_over_release),
                                        MODE(double_release),
                                        MODE(used_after_release),
                                        MODE(still_mapped),
                                        MODE(invalid_free),
                                        MODE(unusual_but_right),
                                        MODE(growing),
                                        MODE(two_callers),
                                        MODE(peak),
                                        MODE(killed),
                                        MODE(forking),
                                        {0}};
    open_device();
    int status = run_mode(modes, arguments);
    close_device();
    return status;
}
