/* Only a thread's outermost call is journalled, so a runtime call and the driver calls beneath it
 * count once, and libraries that use the driver directly are still seen. */
#include "base/macros.h"
#include "probes/cuda/cuda.h"

#include <string.h>

static CUpti_SubscriberHandle subscriber;

static __thread struct {
    unsigned depth;
    const char *function;
    bool launching;
    bool captured; /* the call added a node to a graph, instead of running anything */
} current;

/* By name, so that launch functions newer than the headers are known too. */
static bool is_kernel_launch(const char *function)
{
    static const char *const prefixes[] = {"cudaLaunch", "cuLaunch", "__cudaLaunch"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(function, prefixes[i], strlen(prefixes[i])) == 0)
            return !strstr(function, "HostFunc");
    return false;
}

/* What these hand to the device has a name only once it has run. */
static bool starts_other_work(const char *function)
{
    return strstr(function, "Memcpy") || strstr(function, "Memset") ||
           strstr(function, "GraphLaunch");
}

static void begin_call(const CUpti_CallbackData *call)
{
    current.launching = is_kernel_launch(call->functionName) && call->symbolName;
    current.captured = false;
    current.function = call->functionName;
    struct agent_thread *thread = agent->enter();
    if (!thread)
        return;
    uint64_t span[SPAN_FIELDS] = {[SPAN_DOMAIN] = DOMAIN_CUDA};
    span[SPAN_STACK] = agent->stack(thread);
    span[SPAN_NAME] = agent->string(thread, call->functionName);
    uint64_t now = agent->now();
    agent->event(thread, RECORD_SPAN_BEGIN, now, span, SPAN_FIELDS);
    if (current.launching || starts_other_work(call->functionName)) {
        uint64_t launch[LAUNCH_FIELDS] = {
            [LAUNCH_DOMAIN] = DOMAIN_CUDA,
            [LAUNCH_NAME] = current.launching ? agent->string(thread, call->symbolName) : 0,
            [LAUNCH_CORRELATION] = call->correlationId,
        };
        agent->event(thread, RECORD_LAUNCH, now, launch, LAUNCH_FIELDS);
    }
    agent->leave(thread);
}

/* Nearly every function returns a status. "Not ready" is an answer, not a failure. */
static int status_of(const CUpti_CallbackData *call)
{
    static const char *const without_status[] = {"cudaGetErrorString", "cudaGetErrorName",
                                                 "cudaCreateChannelDesc"};
    int status = call->functionReturnValue ? *(const int *)call->functionReturnValue : 0;
    for (size_t i = 0; status && i < COUNT_OF(without_status); i++)
        if (strcmp(call->functionName, without_status[i]) == 0)
            return 0;
    return status == CUDA_ERROR_NOT_READY ? 0 : status;
}

static void end_call(const CUpti_CallbackData *call)
{
    uint64_t now = agent->now();
    int status = status_of(call);
    uint64_t fields[SPAN_END_FIELDS] = {
        [SPAN_END_DOMAIN] = DOMAIN_CUDA,
        [SPAN_END_RESULT] = zigzag_encode(status),
        [SPAN_END_FLAGS] =
            current.launching && (status || current.captured) ? SPAN_NOT_LAUNCHED : 0,
    };
    struct agent_thread *thread = agent->enter();
    if (thread) {
        agent->event(thread, RECORD_SPAN_END, now, fields, SPAN_END_FIELDS);
        agent->leave(thread);
    }
}

static void on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                        const void *data)
{
    const CUpti_CallbackData *call = data;
    (void)unused;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) {
        memory_context_ends(((const CUpti_ResourceData *)data)->context);
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        current.captured = true;
    } else if (call->callbackSite == CUPTI_API_ENTER) {
        if (domain == CUPTI_CB_DOMAIN_RUNTIME_API &&
            id == CUPTI_RUNTIME_TRACE_CBID_cudaDeviceReset_v3020)
            flusher_flush_all();
        if (current.depth++ == 0)
            begin_call(call);
        if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
            memory_before(id, call);
    } else if (current.depth) {
        if (domain == CUPTI_CB_DOMAIN_DRIVER_API && call->functionReturnValue)
            memory_after(id, call, current.function);
        if (--current.depth == 0)
            end_call(call);
    }
}

CUptiResult calls_start(void)
{
    CUptiResult result = cupti.Subscribe(&subscriber, on_callback, NULL);
    if (result != CUPTI_SUCCESS)
        return result;
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
    result = cupti.EnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    if (result == CUPTI_SUCCESS)
        result = cupti.EnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    if (result != CUPTI_SUCCESS) {
        calls_stop();
        return result;
    }
#if CUDA_VERSION >= 12030
    /* The runtime calls this before each launch, but only because it is being watched. */
    cupti.EnableCallback(0, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
                         CUPTI_DRIVER_TRACE_CBID_cuKernelGetName);
#endif
    return result;
}

void calls_stop(void)
{
    cupti.Unsubscribe(subscriber);
}
