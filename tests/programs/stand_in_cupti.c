/* A stand-in for CUPTI and the CUDA runtime in one library, to test the probe's own logic without
 * a GPU. It proves nothing about CUDA: tests/gpu does that. STAND_IN names a way to misbehave. */
#include <cupti.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MOST_KERNELS 1000
#define KERNEL_NS 2000
#define ODD_KERNEL 50
#define TOO_LONG_NS 250000000 /* but over before the client ends */
#define BEFORE_STUCK 60

static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc complete_buffer;
static CUpti_ActivityKernel4 kernels[MOST_KERNELS];
static size_t launched;
static size_t delivered;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int misbehaves(const char *way)
{
    const char *chosen = getenv("STAND_IN");
    return chosen && strcmp(chosen, way) == 0;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define SUCCEEDS(name, ...)       \
    CUptiResult name(__VA_ARGS__) \
    {                             \
        return CUPTI_SUCCESS;     \
    }

SUCCEEDS(cuptiGetVersion, uint32_t *version)
SUCCEEDS(cuptiEnableDomain, uint32_t enable, CUpti_SubscriberHandle subscriber,
         CUpti_CallbackDomain domain)
SUCCEEDS(cuptiEnableCallback, uint32_t enable, CUpti_SubscriberHandle subscriber,
         CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
SUCCEEDS(cuptiActivityEnable, CUpti_ActivityKind kind)
SUCCEEDS(cuptiActivityDisable, CUpti_ActivityKind kind)
SUCCEEDS(cuptiActivitySetAttribute, CUpti_ActivityAttribute attr, size_t *valueSize, void *value)

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    *timestamp = now.tv_sec * 1000000000ULL + now.tv_nsec;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t *contextId)
{
    *contextId = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **str)
{
    *str = "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc function,
                           void *userdata)
{
    if (misbehaves("busy") || callback)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    if (misbehaves("crash"))
        abort();
    callback = function;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
    callback = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete)
{
    request_buffer = request;
    complete_buffer = complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
    *dropped = misbehaves("drop") ? 7 : 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t size, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof *kernels : buffer;
    *record = (CUpti_Activity *)next;
    return next < buffer + size ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

/* Unless told otherwise, it holds everything back until the flush is forced. */
CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    while (misbehaves("hang"))
        pause();
    pthread_mutex_lock(&lock);
    static uint8_t *buffer;
    static size_t size;
    size_t most;
    if (delivered < launched && !buffer && !misbehaves("mute"))
        request_buffer(&buffer, &size, &most);
    if (buffer && (flag || misbehaves("prompt"))) {
        size_t used = (launched - delivered) * sizeof *kernels;
        memcpy(buffer, kernels + delivered, used);
        delivered = launched;
        complete_buffer(NULL, 0, buffer, size, used);
        buffer = NULL;
    } else if (buffer && misbehaves("theft")) {
        free(buffer);
        buffer = NULL;
    } else if (buffer && misbehaves("stuck")) {
        memcpy(buffer, kernels, BEFORE_STUCK * sizeof *kernels);
    }
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

static void announce(CUpti_CallbackDomain domain, CUpti_CallbackData *call,
                     CUpti_ApiCallbackSite site)
{
    call->callbackSite = site;
    if (callback)
        callback(NULL, domain, 0, call);
}

static uint32_t next_correlation(void)
{
    static uint32_t correlation;
    if (!correlation++ && getenv("CUDA_INJECTION64_PATH")) {
        void *probe = dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
        ((int (*)(void))dlsym(probe, "InitializeInjection"))();
    }
    return correlation;
}

void stand_in_driver(CUpti_CallbackId id, const char *name, const void *parameters, int status)
{
    CUpti_CallbackData call = {.functionName = name,
                               .functionParams = parameters,
                               .functionReturnValue = &status,
                               .context = (CUcontext)kernels,
                               .correlationId = next_correlation()};
    for (int site = CUPTI_API_ENTER; callback && site <= CUPTI_API_EXIT; site++) {
        call.callbackSite = site;
        callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, id, &call);
    }
}

static CUpti_ActivityKernel4 run_kernel(const char *name, uint32_t correlation)
{
    uint64_t start;
    cuptiGetTimestamp(&start);
    uint64_t ns = launched == ODD_KERNEL && misbehaves("too long") ? TOO_LONG_NS : KERNEL_NS;
    start *= launched == ODD_KERNEL && misbehaves("too late") ? 2 : 1;
    return (CUpti_ActivityKernel4){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                   .name = name,
                                   .start = start,
                                   .end = start + ns,
                                   .correlationId = correlation};
}

/* A launch, with the driver call beneath it. It fails if `status` is not 0. */
void stand_in_launch(const char *kernel, int status)
{
    CUpti_CallbackData runtime = {.functionName = "cudaLaunchKernel",
                                  .symbolName = kernel,
                                  .functionReturnValue = &status,
                                  .correlationId = next_correlation()};
    CUpti_CallbackData driver = runtime;
    driver.functionName = "cuLaunchKernel";
    if (misbehaves("graphs")) {
        runtime.functionName = "cudaGraphLaunch";
        driver.functionName = "cuGraphLaunch";
        runtime.symbolName = driver.symbolName = NULL;
    }
    if (misbehaves("renumber"))
        driver.correlationId = next_correlation();
    announce(CUPTI_CB_DOMAIN_RUNTIME_API, &runtime, CUPTI_API_ENTER);
    announce(CUPTI_CB_DOMAIN_DRIVER_API, &driver, CUPTI_API_ENTER);
    pthread_mutex_lock(&lock);
    if (!status && launched < MOST_KERNELS) {
        kernels[launched] = run_kernel(kernel, driver.correlationId);
        launched++;
    }
    pthread_mutex_unlock(&lock);
    announce(CUPTI_CB_DOMAIN_DRIVER_API, &driver, CUPTI_API_EXIT);
    announce(CUPTI_CB_DOMAIN_RUNTIME_API, &runtime, CUPTI_API_EXIT);
}

void stand_in_query(int status)
{
    CUpti_CallbackData call = {.functionName = "cudaGetLastError", .functionReturnValue = &status};
    for (int site = CUPTI_API_ENTER; callback && site <= CUPTI_API_EXIT; site++) {
        call.callbackSite = site;
        callback(NULL, CUPTI_CB_DOMAIN_RUNTIME_API, 1, &call);
    }
}
