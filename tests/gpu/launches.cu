// Makes a known number of launches and copies, then ends in the way that its argument names.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

__global__ void step(int *counter)
{
    atomicAdd(counter, 1);
}

__global__ void wait_for(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        continue;
}

static void launch_steps(int *counter, int count, cudaStream_t stream)
{
    for (int i = 0; i < count; i++)
        step<<<1, 1, 0, stream>>>(counter); // the launch
}

static void time_with_events()
{
    cudaEvent_t start;
    cudaEvent_t end;
    cudaFuncAttributes loaded;
    cudaFuncGetAttributes(&loaded, wait_for);
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    cudaEventRecord(start);
    wait_for<<<1, 1>>>(200000000);
    cudaEventRecord(end);
    cudaEventSynchronize(end);
    float milliseconds;
    cudaEventElapsedTime(&milliseconds, start, end);
    printf("%f\n", milliseconds / 1000);
}

static void replay_graph(int *counter)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    launch_steps(counter, 5, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    for (int i = 0; i < 20; i++)
        cudaGraphLaunch(executable, stream);
}

int main(int argc, char **argv)
{
    std::string mode = argc > 1 ? argv[1] : "";
    int *counter;
    int total = 0;
    cudaMalloc(&counter, sizeof *counter);
    cudaMemset(counter, 0, sizeof *counter);
    std::thread other(launch_steps, counter, 400, nullptr);
    launch_steps(counter, 600, nullptr);
    other.join();
    if (mode == "graph")
        replay_graph(counter);
    if (mode == "refused")
        step<<<1, 1000000>>>(counter);
    cudaDeviceSynchronize();
    cudaMemcpy(&total, counter, sizeof total, cudaMemcpyDeviceToHost);
    printf("%d\n", total);
    if (mode == "events")
        time_with_events();
    fflush(stdout);

    if (mode == "fork") {
        if (fork() == 0)
            _exit(0);
        wait(nullptr);
    }
    if (mode == "illegal") {
        step<<<1, 1>>>(nullptr);
        return cudaDeviceSynchronize() == cudaErrorIllegalAddress ? 3 : 4;
    }
    if (mode == "early-reset")
        wait_for<<<1, 1>>>(400000000);
    if (mode == "reset" || mode == "early-reset")
        cudaDeviceReset();
    if (mode == "abort")
        abort();
    if (mode == "term")
        raise(SIGTERM);
    if (mode == "_exit")
        _exit(0);
    if (mode == "late-kill")
        usleep(300000);
    if (mode == "kill" || mode == "late-kill")
        raise(SIGKILL);
    return 0;
}
