/* Device memory, as the driver sees it. Every allocation of the runtime and of libraries ends in
 * one of these calls. */
#include "base/hash.h"
#include "base/macros.h"
#include "journal/cuda_names.h"
#include "record/probes/cuda/cuda.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define CALL(name) CUPTI_DRIVER_TRACE_CBID_##name
#define PARAMETERS(name) ((const name##_params *)call->functionParams)

struct allocation {
    struct location location;
    const void *handle; /* where the driver stores the new pointer or handle */
    uint64_t bytes;
    bool outlives_context;
};

/* Physical memory from cuMemCreate lives on for as long as it is mapped. */
struct mapping {
    struct mapping *next;
    CUdeviceptr address;
    uint64_t handle;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct mapping *mappings;

/* `kind` and `function` may be NULL. */
static void record(enum record_kind event, const char *kind, const char *function,
                   uint64_t fields[RESOURCE_FIELDS])
{
    agent->look_around();
    struct agent_thread *thread = agent->enter();
    if (!thread)
        return;
    fields[RESOURCE_STACK] = agent->stack(thread);
    fields[RESOURCE_KIND] = agent->string(thread, kind);
    fields[RESOURCE_CALL] = agent->string(thread, function);
    agent->resource(thread, event, agent->now(), fields);
    agent->leave(thread);
}

static void record_retain(uint64_t handle)
{
    record(RECORD_RETAIN, NULL, NULL, (uint64_t[RESOURCE_FIELDS]){[RESOURCE_HANDLE] = handle});
}

static void record_release(uint64_t handle)
{
    record(RECORD_RELEASE, NULL, NULL,
           (uint64_t[RESOURCE_FIELDS]){[RESOURCE_HANDLE] = handle, [RESOURCE_IS_CHECKED] = true});
}

/* Never 0. */
static uint32_t context_tag(CUcontext context)
{
    return (uint32_t)hash_pair((uintptr_t)context, 0) | 1;
}

/* The size of a CUDA array, without padding. Returns 0 for compressed and planar formats. */
static uint64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    static const uint8_t sizes[] = {
        [CU_AD_FORMAT_UNSIGNED_INT8] = 1,  [CU_AD_FORMAT_UNSIGNED_INT16] = 2,
        [CU_AD_FORMAT_UNSIGNED_INT32] = 4, [CU_AD_FORMAT_SIGNED_INT8] = 1,
        [CU_AD_FORMAT_SIGNED_INT16] = 2,   [CU_AD_FORMAT_SIGNED_INT32] = 4,
        [CU_AD_FORMAT_HALF] = 2,           [CU_AD_FORMAT_FLOAT] = 4};
    if (!shape || (size_t)shape->Format >= COUNT_OF(sizes))
        return 0;
    bool has_layers = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    uint64_t elements = 0;
    for (unsigned level = 0; level < LESSER(GREATER(levels, 1), 32); level++) {
        uint64_t width = shape->Width >> level;
        uint64_t height = shape->Height >> level;
        uint64_t depth = shape->Depth >> (has_layers ? 0 : level);
        if (width || height || (depth && !has_layers))
            elements += GREATER(width, 1) * GREATER(height, 1) * GREATER(depth, 1);
    }
    return elements * sizes[shape->Format] * shape->NumChannels;
}

static uint64_t flat_array_bytes(const CUDA_ARRAY_DESCRIPTOR *shape)
{
    return shape ? array_bytes(&(CUDA_ARRAY3D_DESCRIPTOR){shape->Width, shape->Height, 0,
                                                          shape->Format, shape->NumChannels},
                               1)
                 : 0;
}

static uint64_t pitched_bytes(const cuMemAllocPitch_v2_params *request, CUresult status)
{
    return (status ? request->WidthInBytes : *request->pPitch) * request->Height;
}

/* The result's `location.kind` is NULL if the call allocates nothing. */
static struct allocation allocation_of(CUpti_CallbackId id, const CUpti_CallbackData *call,
                                       CUresult status)
{
#define ALLOCATES(name, location, handle, bytes, outlives_context)                \
    case CALL(name): {                                                            \
        const name##_params *p = PARAMETERS(name);                                \
        return (struct allocation){location, p->handle, bytes, outlives_context}; \
    }
    switch (id) {
        ALLOCATES(cuMemAlloc_v2, {KIND_DEVICE}, dptr, p->bytesize, false)
        ALLOCATES(cuMemAllocPitch_v2, {KIND_DEVICE}, dptr, pitched_bytes(p, status), false)
        ALLOCATES(cuMemAllocManaged, {KIND_MANAGED}, dptr, p->bytesize, false)
        ALLOCATES(cuMemHostAlloc, {KIND_PINNED}, pp, p->bytesize, false)
        ALLOCATES(cuMemAllocHost_v2, {KIND_PINNED}, pp, p->bytesize, false)
        ALLOCATES(cuArrayCreate_v2, {KIND_DEVICE}, pHandle, flat_array_bytes(p->pAllocateArray),
                  false)
        ALLOCATES(cuArray3DCreate_v2, {KIND_DEVICE}, pHandle, array_bytes(p->pAllocateArray, 1),
                  false)
        ALLOCATES(cuMipmappedArrayCreate, {KIND_DEVICE}, pHandle,
                  array_bytes(p->pMipmappedArrayDesc, p->numMipmapLevels), false)
#if CUDA_VERSION >= 11020
        ALLOCATES(cuMemCreate,
                  p->prop ? pools_locate(&p->prop->location, p->prop->type) : (struct location){0},
                  handle, p->size, true)
        ALLOCATES(cuMemAllocAsync, {KIND_DEVICE}, dptr, p->bytesize, true)
        ALLOCATES(cuMemAllocAsync_ptsz, {KIND_DEVICE}, dptr, p->bytesize, true)
        ALLOCATES(cuMemAllocFromPoolAsync, pools_find(p->pool), dptr, p->bytesize, true)
        ALLOCATES(cuMemAllocFromPoolAsync_ptsz, pools_find(p->pool), dptr, p->bytesize, true)
#endif
    default:
        return (struct allocation){0};
    }
}

/* Returns the handle that the call frees, or 0. Sets `*kind` to the kind of memory expected. */
static uint64_t freed_by(CUpti_CallbackId id, const CUpti_CallbackData *call, const char **kind)
{
#define FREES(name, handle) \
    case CALL(name):        \
        return (uint64_t)PARAMETERS(name)->handle;
    *kind = id == CALL(cuMemFreeHost) ? KIND_PINNED : KIND_DEVICE;
    switch (id) {
        FREES(cuMemFree_v2, dptr)
        FREES(cuMemFreeHost, p)
        FREES(cuArrayDestroy, hArray)
        FREES(cuMipmappedArrayDestroy, hMipmappedArray)
#if CUDA_VERSION >= 11020
        FREES(cuMemRelease, handle)
        FREES(cuMemFreeAsync, dptr)
        FREES(cuMemFreeAsync_ptsz, dptr)
#endif
    default:
        return 0;
    }
}

/* Returns 1 + the device's ID, or 0. Managed and pinned memory belong to no one device. */
static uint64_t device_of(const struct allocation *allocation, CUcontext context)
{
    uint32_t device;
    if (allocation->location.device)
        return allocation->location.device;
    return strcmp(allocation->location.kind, KIND_DEVICE) == 0 && context && cupti.GetDeviceId &&
                   cupti.GetDeviceId(context, &device) == CUPTI_SUCCESS
               ? device + 1ULL
               : 0;
}

static void record_allocation(const struct allocation *allocation, CUcontext context,
                              CUresult status, const char *function)
{
    uint64_t fields[RESOURCE_FIELDS] = {
        [RESOURCE_BYTES] = allocation->bytes, [RESOURCE_DEVICE] = device_of(allocation, context)};
    if (status == CUDA_ERROR_OUT_OF_MEMORY) {
        fields[RESOURCE_ERROR] = zigzag_encode(status);
        record(RECORD_SHORTAGE, NULL, function, fields);
    } else if (status == CUDA_SUCCESS) {
        memcpy(&fields[RESOURCE_HANDLE], allocation->handle, sizeof(CUdeviceptr));
        fields[RESOURCE_CONTEXT] = allocation->outlives_context ? 0 : context_tag(context);
        if (fields[RESOURCE_HANDLE])
            record(RECORD_ACQUIRE, allocation->location.kind, NULL, fields);
    }
}

#if CUDA_VERSION >= 11020
static void add_mapping(const cuMemMap_params *request)
{
    struct mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return;
    record_retain(request->handle);
    pthread_mutex_lock(&lock);
    *mapping = (struct mapping){mappings, request->ptr, request->handle};
    mappings = mapping;
    pthread_mutex_unlock(&lock);
}

/* One call can end several mappings. */
static void drop_mappings(const cuMemUnmap_params *request)
{
    struct mapping *dropped = NULL;
    pthread_mutex_lock(&lock);
    for (struct mapping **link = &mappings, *mapping; (mapping = *link);) {
        if (mapping->address - request->ptr >= request->size) {
            link = &mapping->next;
            continue;
        }
        *link = mapping->next;
        mapping->next = dropped;
        dropped = mapping;
    }
    pthread_mutex_unlock(&lock);
    for (struct mapping *next; dropped; dropped = next) {
        next = dropped->next;
        record_release(dropped->handle);
        free(dropped);
    }
}
#endif

void memory_before(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    const char *kind;
    uint64_t handle = freed_by(id, call, &kind);
    if (handle)
        record_release(handle);
#if CUDA_VERSION >= 11020
    if (id == CALL(cuMemUnmap))
        drop_mappings(PARAMETERS(cuMemUnmap));
#endif
}

void memory_after(CUpti_CallbackId id, const CUpti_CallbackData *call, const char *function)
{
    CUresult status = *(const CUresult *)call->functionReturnValue;
    struct allocation allocation = allocation_of(id, call, status);
    const char *kind;
    uint64_t freed = freed_by(id, call, &kind);
    if (allocation.location.kind)
        record_allocation(&allocation, call->context, status, function);
    if (freed && status)
        record(RECORD_BAD_FREE, kind, NULL,
               (uint64_t[RESOURCE_FIELDS]){
                   [RESOURCE_HANDLE] = freed, [RESOURCE_ERROR] = zigzag_encode(status)});
#if CUDA_VERSION >= 11020
    if (!status)
        pools_after(id, call);
    if (!status && id == CALL(cuMemMap))
        add_mapping(PARAMETERS(cuMemMap));
    if (!status && id == CALL(cuMemRetainAllocationHandle))
        record_retain(*PARAMETERS(cuMemRetainAllocationHandle)->handle);
#endif
}

/* Destroying a context frees its memory. If the runtime's exit handler does so, that is a leak. */
void memory_context_ends(CUcontext context)
{
    if (!flusher_is_exiting())
        record(RECORD_RESET, NULL, NULL,
               (uint64_t[RESOURCE_FIELDS]){[RESOURCE_CONTEXT] = context_tag(context)});
}
