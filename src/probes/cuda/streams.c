/* CUPTI tells a launch's stream only with its time. To know what is stuck where, it is needed
 * before. */
#include "probes/cuda/cuda.h"

static uint32_t generation; /* handles are reused */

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
