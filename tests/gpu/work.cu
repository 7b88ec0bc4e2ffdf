// Each mode does a known amount of one kind of work. tests/cuda_checks.py says what to expect.
#include <csignal>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_profiler_api.h>
#include <map>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <string>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

static const size_t MIB = 1 << 20;
static int *counter;

__global__ void step(int *target)
{
    atomicAdd(target, 1);
}

__global__ void wait_for(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
}

template <typename T, int SIZE> __global__ void tile(T *out)
{
    __shared__ T values[SIZE];
    values[threadIdx.x] = threadIdx.y;
    __syncthreads();
    *out = values[SIZE - 1 - threadIdx.x];
}

static void steps(int count, cudaStream_t stream = nullptr)
{
    for (int i = 0; i < count; i++)
        step<<<1, 1, 0, stream>>>(counter); // the steps
}

static cudaStream_t named_stream(const char *name)
{
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    nvtxNameCudaStreamA(stream, name);
    return stream;
}

static cudaGraphExec_t graph_of(std::vector<int *> targets, cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMemsetAsync(counter, 0, 4, stream);
    for (int *target : targets)
        step<<<1, 1, 0, stream>>>(target);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    return executable;
}

static void shapes()
{
    for (int i = 0; i < 3; i++)
        tile<int, 256><<<dim3(4, 3, 2), dim3(32, 2), 2048>>>(counter);
    tile<int, 256><<<7, 64>>>(counter);
    cudaFunction_t function;
    void *arguments[] = {&counter};
    cudaGetFuncBySymbol(&function, (void *)step);
    cuLaunchKernel(function, 5, 1, 1, 6, 1, 1, 0, nullptr, arguments, nullptr); // by the driver
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, tile<int, 256>);
    nvtxMarkA(std::to_string(attributes.numRegs).c_str());
}

static void copies()
{
    std::vector<char> pageable(4096);
    char *device;
    char *pinned;
    cudaArray_t array;
    cudaArray_t second;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<char>();
    cudaMalloc(&device, 8192);
    cudaMallocHost(&pinned, 4096);
    cudaMallocArray(&array, &format, 64, 8);
    cudaMallocArray(&second, &format, 64, 8);
    cudaMemcpy(device, pageable.data(), 1000, cudaMemcpyHostToDevice);
    cudaMemcpyAsync(pinned, device, 2000, cudaMemcpyDeviceToHost, named_stream("download"));
    cudaMemcpy(device + 4096, device, 3000, cudaMemcpyDeviceToDevice);
    cudaMemcpy2DToArray(array, 0, 0, pinned, 64, 64, 1, cudaMemcpyHostToDevice);
    cudaMemcpy2DFromArray(pinned, 64, array, 0, 0, 64, 2, cudaMemcpyDeviceToHost);
    cudaMemcpy2DToArray(array, 0, 0, device, 64, 64, 3, cudaMemcpyDeviceToDevice);
    cudaMemcpy2DFromArray(device, 64, array, 0, 0, 64, 4, cudaMemcpyDeviceToDevice);
    cudaMemcpy2DArrayToArray(second, 0, 0, array, 0, 0, 64, 5, cudaMemcpyDeviceToDevice);
    cudaMemset(device, 7, 4000);
}

static void contexts()
{
    CUcontext first;
    CUcontext second;
    CUdeviceptr memory;
    steps(3, named_stream("three"));
    steps(5, named_stream("five"));
    cuCtxGetCurrent(&first);
#if CUDA_VERSION >= 13000
    cuCtxCreate(&second, nullptr, 0, 0);
#else
    cuCtxCreate(&second, 0, 0);
#endif
    cuMemAlloc(&memory, 4);
    cuMemcpyPeer(memory, second, (CUdeviceptr)counter, first, 4);
    step<<<1, 1>>>((int *)memory);
    cuCtxSynchronize();
    cuCtxDestroy(second);
    cuCtxSetCurrent(first);
}

static void ranges()
{
    cudaStream_t stream = named_stream("replay");
    cudaGraphExec_t graph = graph_of({counter, counter, counter}, stream);
    nvtxNameOsThreadA(gettid(), "trainer");
    nvtxRangePushA("epoch"); // the range
    for (int i = 0; i < 2; i++) {
        nvtxRangePushA("forward");
        steps(4);
        cudaMemsetAsync(counter, 0, 4);
        nvtxRangePop();
        nvtxMarkA("checkpoint");
    }
    nvtxRangeId_t replay = nvtxRangeStartA("replay");
    cudaGraphLaunch(graph, stream);
    nvtxRangeEnd(replay);
    nvtxRangePop();
    steps(1);
}

static void window()
{
    steps(1);
    cudaProfilerStart();
    steps(10);
    cudaProfilerStop();
    steps(100);
    cudaProfilerStart();
    steps(20);
    cudaProfilerStop();
}

static __attribute__((noinline)) double prepare(int rounds)
{
    volatile double sum = 0;
    for (int i = 0; i < rounds; i++) // the host's work
        sum = sum * 0.5 + i;         // the host's work, too
    return sum;
}

static void idle()
{
    for (int i = 0; i < 5; i++) {
        wait_for<<<1, 1>>>(2000000); // held up
        cudaDeviceSynchronize();
        prepare(10000000);
    }
}

static void busy()
{
    for (int i = 0; i < 200; i++)
        wait_for<<<1, 1>>>(1000000);
}

static void pageable()
{
    std::vector<char> host(32 * MIB);
    char *device;
    char *pinned;
    cudaMalloc(&device, host.size());
    cudaMallocHost(&pinned, host.size());
    cudaMemcpy(device, pinned, host.size(), cudaMemcpyHostToDevice);
    for (int i = 0; i < 3; i++)
        cudaMemcpy(device, host.data(), host.size(), cudaMemcpyHostToDevice); // pageable
    cudaMemcpy(device, nullptr, 4, (cudaMemcpyKind)99);                       // refused
    cudaGetLastError();
}

static void thrash()
{
    int *shared;
    int *calm;
    cudaMallocManaged(&calm, 2 * MIB);   // calm
    cudaMallocManaged(&shared, 2 * MIB); // contended
    *calm = 0;
    step<<<1, 1>>>(calm);
    for (int i = 0; i < 50; i++) {
        ++*shared;
        step<<<1, 1>>>(shared);
        cudaDeviceSynchronize();
    }
    cudaFree(calm);
    cudaFree(shared);
}

static void illegal()
{
    cudaStream_t good = named_stream("good");
    cudaStream_t slow = named_stream("slow");
    wait_for<<<1, 1>>>(1);
    steps(1, good);
    cudaDeviceSynchronize();
    steps(699, good);
    wait_for<<<1, 1, 0, good>>>(100000000);
    wait_for<<<1, 1, 0, slow>>>(1LL << 40); // innocent
    step<<<1, 1, 0, good>>>(nullptr);       // guilty
    steps(300, good);
    cudaStreamSynchronize(good); // told
}

static void illegal_graph()
{
    cudaStream_t stream = named_stream("replay");
    cudaGraphLaunch(graph_of({counter, counter, nullptr, counter}, stream), stream); // bad graph
}

static void hang()
{
    wait_for<<<1, 1>>>(1);
    steps(500);
    wait_for<<<1, 1>>>(1LL << 37); // hangs
    steps(10);
    cudaDeviceSynchronize(); // waits
}

static void hang_graph()
{
    cudaStream_t stream = named_stream("replay");
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    steps(2, stream);
    wait_for<<<1, 1, 0, stream>>>(1LL << 37);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    cudaGraphLaunch(executable, stream); // stuck graph
    steps(1, stream);
    usleep(300000);
    kill(getpid(), SIGKILL);
}

static void blas()
{
    cublasHandle_t handle;
    float *matrix;
    float one = 1;
    cublasCreate(&handle);
    cudaMalloc(&matrix, 3 * MIB);
    float *a = matrix;
    float *b = a + 512 * 512;
    for (int i = 0; i < 7; i++)
        cublasSaxpy(handle, 512 * 512, &one, a, 1, b, 1); // by cuBLAS
    cudaDeviceSynchronize();
    cudaFree(matrix);
    cublasDestroy(handle);
}

int main(int argc, char **argv)
{
    const std::map<std::string, void (*)()> modes = {
        {"shapes", shapes},
        {"copies", copies},
        {"contexts", contexts},
        {"ranges", ranges},
        {"window", window},
        {"idle", idle},
        {"busy", busy},
        {"loop", [] { steps(3000); }},
        {"pageable", pageable},
        {"thrash", thrash},
        {"illegal", illegal},
        {"illegal_graph", illegal_graph},
        {"hang", hang},
        {"blas", blas},
        {"hang_graph", hang_graph},
    };
    std::string mode = argc > 1 ? argv[1] : "";
    if (mode == "workers") {
        for (int i = 1; i <= 2; i++) {
            if (fork() == 0) {
                cudaMalloc(&counter, sizeof *counter);
                steps(10 * i);
                return cudaDeviceSynchronize();
            }
        }
        while (wait(nullptr) > 0)
            continue;
        return 0;
    }
    cudaMalloc(&counter, sizeof *counter);
    modes.at(mode)();
    cudaError_t status = cudaDeviceSynchronize();
    cudaFree(counter);
    return status != cudaSuccess;
}
