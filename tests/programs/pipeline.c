/* Two phases on the CPU beside a second thread, OpenCL kernels, ranges and leaks.
 * Usage: pipeline SECONDS LEAKS, for the second phase. With LEAKS of -1 it goes round for ever. */
#include "opencl.h"
#include "spin.h"

#include <pthread.h>
#include <stackfall.h>

#define LAUNCHES 20

static void *volatile kept;

static NOINLINE void parse(void)
{
    SPIN(0.15); /* parsing */
}

NOINLINE void solve(double seconds)
{
    SPIN(seconds);
}

static NOINLINE void *assist(void *unused)
{
    SPIN(0.1);
    return unused;
}

NOINLINE void forget(void)
{
    kept = BUFFER(MIB);   /* the lost buffer */
    kept = malloc(70000); /* the lost block */
}

static NOINLINE void compute(void)
{
    cl_mem buffer = BUFFER(4 * MIB);
    MUST(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
    for (int i = 0; i < LAUNCHES; i++)
        MUST(launch(NULL));
    MUST(clFinish(queue));
    MUST(clReleaseMemObject(buffer));
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    long leaks = strtol(arguments[2], NULL, 10);
    pthread_t assistant;
    open_device();
    build_kernel();
    pthread_create(&assistant, NULL, assist, NULL);
    stackfall_range_begin("first phase");
    parse();
    stackfall_range_end();
    stackfall_mark("halfway");
    for (;;) {
        stackfall_range_begin("second phase");
        solve(strtod(arguments[1], NULL));
        compute();
        for (long i = 0; i < labs(leaks); i++)
            forget();
        stackfall_range_end();
        if (leaks >= 0)
            break;
    }
    pthread_join(assistant, NULL);
    close_device();
    return 0;
}
