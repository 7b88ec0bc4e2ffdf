/* Finds a launch's stream from the call's arguments. CUPTI reports the stream only once the work
 * has finished, which is too late to tell which stream is stuck. */
#include "record/probes/cuda/cuda.h"

static uint32_t generation; /* incremented to invalidate `last`, since handles are reused */

static __thread struct {
    CUcontext context;
    CUstream stream;
    bool per_thread;
    uint32_t generation;
    uint32_t number;
} last;

void streams_forget(void)
{
    __atomic_add_fetch(&generation, 1, __ATOMIC_RELAXED);
}

static uint32_t number_of(CUcontext context, CUstream stream, bool per_thread)
{
    uint32_t now = __atomic_load_n(&generation, __ATOMIC_RELAXED);
    if (last.number && last.context == context && last.stream == stream &&
        last.per_thread == per_thread && last.generation == now)
        return last.number;
    uint32_t id;
    if (!cupti.GetStreamIdEx ||
        cupti.GetStreamIdEx(context, stream, per_thread, &id) != CUPTI_SUCCESS)
        return 0;
    last = (__typeof__(last)){context, stream, per_thread, now, id + 1};
    return last.number;
}

#define VARIANT(name, member, per_thread) \
    case CUPTI_DRIVER_TRACE_CBID_##name:  \
        return number_of(call->context, ((const name##_params *)parameters)->member, per_thread);
#define STREAM_IN(name, member) VARIANT(name, member, false) VARIANT(name##_ptsz, member, true)

uint32_t streams_of_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    const void *parameters = call->functionParams;
    switch (id) {
        STREAM_IN(cuLaunchKernel, hStream)
        STREAM_IN(cuLaunchCooperativeKernel, hStream)
        STREAM_IN(cuGraphLaunch, hStream)
        STREAM_IN(cuMemcpyAsync, hStream)
        STREAM_IN(cuMemcpyPeerAsync, hStream)
        STREAM_IN(cuMemcpyHtoDAsync_v2, hStream)
        STREAM_IN(cuMemcpyDtoHAsync_v2, hStream)
        STREAM_IN(cuMemcpyDtoDAsync_v2, hStream)
        STREAM_IN(cuMemcpy2DAsync_v2, hStream)
        STREAM_IN(cuMemcpy3DAsync_v2, hStream)
        STREAM_IN(cuMemsetD8Async, hStream)
        STREAM_IN(cuMemsetD32Async, hStream)
#if CUDA_VERSION >= 11080
        STREAM_IN(cuLaunchKernelEx, config->hStream)
#endif
    default:
        return 0;
    }
}

/* Each green context is synchronised separately, but its work carries the parent context's ID. So
 * once one exists, a context wait no longer shows that all work with that ID has finished. */
static bool has_green_contexts;

static struct awaited whole_context(CUcontext context)
{
    uint32_t id;
    bool is_known = !__atomic_load_n(&has_green_contexts, __ATOMIC_RELAXED) && context &&
                    cupti.GetContextId && cupti.GetContextId(context, &id) == CUPTI_SUCCESS;
    return (struct awaited){.context = is_known ? id + 1 : 0};
}

struct awaited streams_awaited(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    const cuStreamSynchronize_params *for_stream = call->functionParams;
    switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize:
        return (struct awaited){number_of(call->context, for_stream->hStream, false)};
    case CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize_ptsz:
        return (struct awaited){number_of(call->context, for_stream->hStream, true)};
    case CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize:
        return whole_context(call->context);
#if CUDA_VERSION >= 13000
    case CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize_v2: {
        CUcontext named = ((const cuCtxSynchronize_v2_params *)call->functionParams)->ctx;
        return whole_context(named ? named : call->context);
    }
#endif
#if CUDA_VERSION >= 12040
    case CUPTI_DRIVER_TRACE_CBID_cuGreenCtxCreate:
        __atomic_store_n(&has_green_contexts, true, __ATOMIC_RELAXED);
        return (struct awaited){0};
#endif
    default:
        return (struct awaited){0};
    }
}
