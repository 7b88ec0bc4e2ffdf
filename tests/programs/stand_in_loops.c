/* GPU loops with a known fault, for the stand-in for CUPTI. With LIBRARY, this is instead a library
 * that sets up many buffers, as NCCL does. */
#include "spin.h"

#include <cupti.h>

#define BUFFERS 100

void stand_in_launch(const char *kernel, int status);
void stand_in_driver(CUpti_CallbackId id, const char *name, const void *parameters, int status);
void make_buffers(void);
void free_buffers(void);

#ifdef LIBRARY
#define CALL(name, ...) \
    stand_in_driver(CUPTI_DRIVER_TRACE_CBID_##name, #name, &(name##_params){__VA_ARGS__}, 0)

void make_buffers(void)
{
    for (CUdeviceptr i = 1; i <= BUFFERS; i++)
        CALL(cuMemAlloc_v2, &(CUdeviceptr){i << 20}, 1 << 20);
}

void free_buffers(void)
{
    for (CUdeviceptr i = 1; i <= BUFFERS; i++)
        CALL(cuMemFree_v2, i << 20);
}
#else
#include "modes.h"

NOINLINE void load_model(void)
{
    SPIN(0.4);
}

NOINLINE void prepare_batch(void)
{
    SPIN(0.004);
}

static void slow_start(void)
{
    stand_in_launch("initialise", 0);
    load_model();
    for (int i = 0; i < 50; i++) {
        prepare_batch();
        stand_in_launch("train", 0); /* the step */
    }
}

static void tiny_launches(void)
{
    for (int i = 0; i < 400; i++) {
        for (volatile int turn = 0; turn < 20000; turn++)
            continue;
        stand_in_launch("tiny", 0);
    }
}

static void set_up(void)
{
    make_buffers();
    stand_in_launch("reduce", 0);
    free_buffers();
}

int main(int count, char **arguments)
{
    static const struct mode modes[] = {MODE(slow_start), MODE(tiny_launches), MODE(set_up), {0}};
    (void)count;
    return run_mode(modes, arguments);
}
#endif
