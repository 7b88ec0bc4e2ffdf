// Adds two vectors in unified memory. It never calls cudaProfilerStop or cudaDeviceReset, and with
// the argument "crash" it ends in SIGSEGV: the profile is complete either way.
//
//     nvcc -g -O2 examples/vector_add.cu -o vector_add && stackfall run ./vector_add crash
#include <cstdio>
#include <cstring>

__global__ void add(int count, const float *x, float *y)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += blockDim.x * gridDim.x)
        y[i] += x[i];
}

int main(int argc, char **argv)
{
    const int count = 1 << 20;
    const int rounds = 10;
    float *x;
    float *y;
    if (cudaMallocManaged(&x, count * sizeof *x) || cudaMallocManaged(&y, count * sizeof *y)) {
        fprintf(stderr, "%s\n", cudaGetErrorString(cudaGetLastError()));
        return 1;
    }
    for (int i = 0; i < count; i++) {
        x[i] = 1;
        y[i] = 2;
    }
    for (int round = 0; round < rounds; round++)
        add<<<256, 256>>>(count, x, y);
    cudaDeviceSynchronize();
    printf("y[0] = %g\n", y[0]);
    fflush(stdout);

    cudaFree(x);
    cudaFree(y);
    if (argc > 1 && strcmp(argv[1], "crash") == 0)
        printf("y[1] = %g\n", y[1]); // freed
    return 0;
}
