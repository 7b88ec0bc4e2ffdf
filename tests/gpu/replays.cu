// replays COUNT: replays a graph of 1,000 one-thread kernels, and waits after every tenth time.
#include <cstdlib>

__global__ void step(int *counter)
{
    ++*counter;
}

int main(int, char **argv)
{
    int *counter;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaMalloc(&counter, sizeof *counter);
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 1000; i++)
        step<<<1, 1, 0, stream>>>(counter);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    for (int i = 1; i <= atoi(argv[1]); i++) {
        cudaGraphLaunch(executable, stream);
        if (i % 10 == 0)
            cudaStreamSynchronize(stream);
    }
    return cudaFree(counter);
}
