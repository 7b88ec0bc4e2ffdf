/* stand_in_client KERNEL SIGNAL: launches a kernel 100 times, and once more in vain; makes queries
 * if QUERIES is set; waits a moment; and raises the signal, if it is not 0. RIVAL, "linked" or
 * "dlsym", has it sleep, then subscribe, before launch number RIVAL_AT. WAIT has it wait for the
 * kernels. FREE has it allocate memory, and is what a free then returns. */
#include <cupti.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void stand_in_launch(const char *kernel, int status);
void stand_in_query(int status);
void stand_in_driver(CUpti_CallbackId id, const char *name, const void *parameters, int status);

#define CALL(name, status, ...) \
    stand_in_driver(CUPTI_DRIVER_TRACE_CBID_##name, #name, &(name##_params){__VA_ARGS__}, status)

static void allocate(int status_of_free)
{
    CUdeviceptr plain = 0x1000;
    CUdeviceptr pooled = 0x2000;
    CUmemGenericAllocationHandle physical = 0x3000;
    CUmemoryPool pool = (CUmemoryPool)&pool;
    CUmemLocation host = {CU_MEM_LOCATION_TYPE_HOST_NUMA};
    CALL(cuMemAlloc_v2, 0, &plain, 100);
    CALL(cuMemFree_v2, status_of_free, plain);
    CALL(cuMemPoolCreate, 0, &pool, &(CUmemPoolProps){.location = host});
    CALL(cuMemAllocFromPoolAsync, 0, &pooled, 200, pool);
    CALL(cuMemCreate, 0, &physical, 300, &(CUmemAllocationProp){.location = host});
}

static void subscribe(const char *way)
{
    CUpti_SubscriberHandle subscriber;
    __typeof__(cuptiSubscribe) *function = cuptiSubscribe;
    if (*way == 'd')
        function = dlsym(dlopen("libcupti.so.13", RTLD_NOW), "cuptiSubscribe");
    printf("subscribed: %d\n", function(&subscriber, NULL, NULL));
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    const char *rival = getenv("RIVAL");
    const char *rival_at = getenv("RIVAL_AT");
    for (int i = 0; i <= 100; i++) {
        if (rival && rival_at && i == strtol(rival_at, NULL, 10)) {
            usleep(100000);
            subscribe(rival);
        }
        stand_in_launch(arguments[1], i == 100); /* the launch */
    }
    const char *status_of_free = getenv("FREE");
    if (status_of_free)
        allocate((int)strtol(status_of_free, NULL, 10));
    if (getenv("WAIT"))
        stand_in_driver(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize, "cuCtxSynchronize", NULL, 0);
    for (int i = 0; getenv("QUERIES") && i < 50; i++)
        stand_in_query(0); /* the queries */
    if (getenv("QUERIES"))
        stand_in_query(1); /* the failed query */
    usleep(300000);
    return raise((int)strtol(arguments[2], NULL, 10));
}
