// cuda_launches REQUESTS ANSWERS: for each count that it reads, launches that many empty kernels
// from 12 calls deep, and answers with the microseconds for each and its peak resident kilobytes.
// With GRAPH=1 it replays a graph of 1,000 such kernels that many times.
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <string>

__global__ void nothing()
{
}

static __attribute__((noinline)) void launch(int depth)
{
    if (depth > 1)
        launch(depth - 1);
    else
        nothing<<<1, 1>>>();
    asm volatile("");
}

static cudaGraphExec_t make_graph()
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 1000; i++)
        nothing<<<1, 1, 0, stream>>>();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    return executable;
}

static std::string peak_kilobytes()
{
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "VmHWM:")
        continue;
    status >> word;
    return word;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    std::ifstream requests(argv[1]);
    std::ofstream answers(argv[2]);
    cudaGraphExec_t graph = getenv("GRAPH") ? make_graph() : nullptr;
    for (long count; requests >> count;) {
        auto start = std::chrono::steady_clock::now();
        for (long i = 0; i < count; i++)
            graph ? (void)cudaGraphLaunch(graph, 0) : launch(12);
        if (cudaDeviceSynchronize() != cudaSuccess)
            return 1;
        std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
        answers << time.count() / count << ' ' << peak_kilobytes() << std::endl;
    }
    return 0;
}
