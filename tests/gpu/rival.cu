/* rival WAY WHEN: a program with a CUPTI profiler of its own, which counts 7 kernels.
 * rival endless: launches much beside a kernel that does not end, and prints how many MB it grew.
 * rival graphs: queues a million kernels in graphs, far ahead of the GPU.
 * rival fault: has a kernel fault. */
#include <cupti.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int callbacks;
static int kernels;
static uint64_t began_ns;

__global__ void before()
{
}

__global__ void during()
{
}

__global__ void endless(volatile int *stop)
{
    while (!*stop)
        continue;
}

__global__ void fault(int *nowhere)
{
    *nowhere = 1;
}

static uint64_t wall_ns()
{
    timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void on_call(void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *data)
{
    const CUpti_CallbackData *call = (const CUpti_CallbackData *)data;
    callbacks += call->callbackSite == CUPTI_API_ENTER && strstr(call->functionName, "cudaLaunch");
}

static void lend(uint8_t **buffer, size_t *size, size_t *most)
{
    *size = 1 << 20;
    *buffer = (uint8_t *)memset(malloc(*size), 0xab, *size);
    *most = 0;
}

/* Only those count whose times are by the clock that CUPTI has by default. */
static void take_back(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t used)
{
    for (CUpti_Activity *record = NULL; cuptiActivityGetNextRecord(buffer, used, &record) == 0;) {
        const CUpti_ActivityKernel4 *kernel = (const CUpti_ActivityKernel4 *)record;
        bool is_right = record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL &&
                        kernel->start > began_ns - 1000000 && kernel->end < wall_ns() + 1000000;
        kernels += is_right ? 1 : 1000;
    }
    free(buffer);
}

static int subscribe(const char *way)
{
    CUpti_SubscriberHandle subscriber;
    void *library = dlopen("libcupti.so", RTLD_NOW);
    CUptiResult result = CUPTI_SUCCESS;
    if (strcmp(way, "activity") == 0)
        return 0;
    if (strcmp(way, "dlsym") == 0)
        result = ((decltype(&cuptiSubscribe))dlsym(library, "cuptiSubscribe"))(&subscriber, on_call,
                                                                               NULL);
#if CUPTI_API_VERSION >= 130000
    else if (strcmp(way, "v2") == 0)
        result = cuptiSubscribe_v2(&subscriber, on_call, NULL, NULL);
#endif
    else
        result = cuptiSubscribe(&subscriber, on_call, NULL);
    return result ? result : cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
}

static long resident_mb()
{
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    if (fscanf(file, "%*d %ld", &pages) != 1)
        exit(2);
    fclose(file);
    return pages * getpagesize() >> 20;
}

static void launch_beside_an_endless_kernel()
{
    int *stop;
    cudaStream_t streams[2];
    cudaHostAlloc(&stop, sizeof *stop, cudaHostAllocMapped);
    *stop = 0;
    for (cudaStream_t &stream : streams)
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    /* Loading a kernel waits for the device. */
    during<<<1, 1, 0, streams[1]>>>();
    endless<<<1, 1, 0, streams[0]>>>(stop);
    long start_mb = resident_mb();
    for (int i = 0; i < 1000000; i++)
        during<<<1, 1, 0, streams[1]>>>();
    cudaStreamSynchronize(streams[1]);
    printf("%ld\n", resident_mb() - start_mb);
    *stop = 1;
    cudaDeviceSynchronize();
    sleep(1);
    for (int i = 0; i < 3; i++)
        before<<<1, 1>>>();
}

static void queue_graphs()
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 1000; i++)
        during<<<1, 1, 0, stream>>>();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&runnable, graph, 0);
    for (int i = 0; i < 1000; i++)
        cudaGraphLaunch(runnable, stream);
}

int main(int count, char **arguments)
{
    void *memory = NULL;
    if (strcmp(arguments[1], "endless") == 0) {
        launch_beside_an_endless_kernel();
    } else if (strcmp(arguments[1], "graphs") == 0) {
        queue_graphs();
    } else if (strcmp(arguments[1], "fault") == 0) {
        fault<<<1, 1>>>(NULL);
    } else if (count == 3) {
        for (int i = 0; i < 3 && strcmp(arguments[2], "late") == 0; i++)
            before<<<1, 1>>>();
        if (strcmp(arguments[2], "late") == 0)
            cudaMalloc(&memory, 1000), cudaDeviceSynchronize();
        began_ns = wall_ns();
        int result = subscribe(arguments[1]) | cuptiActivityRegisterCallbacks(lend, take_back) |
                     cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
        for (int i = 0; i < 7; i++)
            during<<<1, 1>>>();
        cudaDeviceSynchronize();
        cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        cudaFree(memory);
        printf("status %d, %d callbacks, %d kernels\n", result, callbacks, kernels);
    }
    return cudaDeviceSynchronize() != cudaSuccess;
}
