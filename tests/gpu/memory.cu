// Allocates CUDA memory in each way, and frees or leaks it as its argument says.
#include <cstdio>
#include <cstdlib>
#include <cublas_v2.h>
#include <cuda.h>
#include <string>

static void must(int status)
{
    if (status) {
        fprintf(stderr, "error %d\n", status);
        exit(70);
    }
}

static void each_kind(bool frees)
{
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float2>();
    void *plain, *pitched, *managed, *pinned, *ordered;
    cudaArray_t array;
    cudaMipmappedArray_t levels;
    size_t pitch;
    must(cudaMalloc(&plain, 1000));                                   // plain
    must(cudaMallocPitch(&pitched, &pitch, 100, 10));                 // pitched
    must(cudaMallocArray(&array, &format, 64, 32));                   // array
    must(cudaMallocMipmappedArray(&levels, &format, {16, 16, 0}, 2)); // mipmapped
    must(cudaMallocManaged(&managed, 2000));                          // managed
    must(cudaMallocHost(&pinned, 3000));                              // pinned
    must(cudaMallocAsync(&ordered, 4000, nullptr));                   // ordered
    printf("%zu\n", pitch);

    size_t size = 2 << 20;
    CUmemAllocationProp where = {CU_MEM_ALLOCATION_TYPE_PINNED};
    where.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemGenericAllocationHandle physical;
    CUdeviceptr address;
    must(cuMemCreate(&physical, size, &where, 0)); // physical
    must(cuMemAddressReserve(&address, size, 0, 0, 0));
    must(cuMemMap(address, size, 0, physical, 0)); // its mapping
    must(cuMemRelease(physical));
    if (!frees)
        return;
    must(cuMemUnmap(address, size));
    must(cudaFree(plain));
    must(cudaFree(pitched));
    must(cudaFreeArray(array));
    must(cudaFreeMipmappedArray(levels));
    must(cudaFree(managed));
    must(cudaFreeHost(pinned));
    must(cudaFreeAsync(ordered, nullptr));
    must(cudaFree(nullptr));
}

static void mistakes()
{
    char *twice, *kept;
    must(cudaMalloc(&twice, 1000));
    must(cudaMalloc(&kept, 2000)); // survives both
    must(cudaFree(twice));         // the first free
    cudaFree(twice);               // the second free
    cudaFree(kept + 8);            // not its start
    cudaFreeHost(kept);            // the wrong function
}

static void free_while_capturing()
{
    void *block;
    cudaStream_t stream;
    cudaGraph_t graph;
    must(cudaMalloc(&block, 1000)); // outlives its free
    must(cudaStreamCreate(&stream));
    must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    printf("%d\n", cudaFree(block));
    cudaStreamEndCapture(stream, &graph);
}

static void on_the_host()
{
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned};
    properties.location.type = cudaMemLocationTypeHostNuma;
    cudaMemPool_t pool;
    void *block;
    must(cudaMemPoolCreate(&pool, &properties));
    must(cudaMallocFromPoolAsync(&block, 4000, pool, nullptr));
    CUmemAllocationProp where = {CU_MEM_ALLOCATION_TYPE_PINNED};
    where.location.type = CU_MEM_LOCATION_TYPE_HOST_NUMA;
    CUmemGenericAllocationHandle physical;
    must(cuMemCreate(&physical, 2 << 20, &where, 0));
}

static void exhaust()
{
    size_t available, total;
    void *block;
    int count = 0;
    must(cudaMallocHost(&block, 4096));
    must(cudaMemGetInfo(&available, &total));
    while (cudaMalloc(&block, total / 16) == cudaSuccess) // fills the device
        count++;
    printf("%d %zu\n", count, total / 16);
}

static void two_handles()
{
    cublasHandle_t closed, forgotten;
    must(cublasCreate(&closed));
    must(cublasCreate(&forgotten)); // never destroyed
    must(cublasDestroy(closed));
}

int main(int, char **argv)
{
    std::string mode = argv[1];
    if (mode == "mistakes")
        mistakes();
    else if (mode == "capture")
        free_while_capturing();
    else if (mode == "host")
        on_the_host();
    else if (mode == "cublas")
        two_handles();
    else if (mode == "exhaust")
        exhaust();
    else
        each_kind(mode == "clean");
    if (mode == "reset")
        must(cudaDeviceReset()); // the reset
    return 0;
}
