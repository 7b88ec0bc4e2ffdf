// cuda_launches REQUESTS ANSWERS: for each count that it reads, launches that many empty kernels
// from 12 calls deep, and answers with the microseconds for each and its peak resident kilobytes.
#include <chrono>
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
    for (long count; requests >> count;) {
        auto start = std::chrono::steady_clock::now();
        for (long i = 0; i < count; i++)
            launch(12);
        if (cudaDeviceSynchronize() != cudaSuccess)
            return 1;
        std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
        answers << time.count() / count << ' ' << peak_kilobytes() << std::endl;
    }
    return 0;
}
