/* Tracks the location of memory from a pool or from cuMemCreate. It may be on a device other than
 * the caller's, or on the host. */
#include "journal/cuda_names.h"
#include "record/probes/cuda/cuda.h"

#include <pthread.h>
#include <stdlib.h>

#if CUDA_VERSION >= 11020
#define ALLOCATION_TYPE_MANAGED 2

struct pool {
    struct pool *next;
    CUmemoryPool handle;
    struct location location;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pool *pools;

struct location pools_locate(const CUmemLocation *where, CUmemAllocationType type)
{
    if (type == ALLOCATION_TYPE_MANAGED)
        return (struct location){KIND_MANAGED};
    if (where->type == CU_MEM_LOCATION_TYPE_DEVICE)
        return (struct location){KIND_DEVICE, (uint32_t)where->id + 1};
    return (struct location){KIND_PINNED};
}

static struct pool *find(CUmemoryPool handle)
{
    struct pool *pool = pools;
    while (pool && pool->handle != handle)
        pool = pool->next;
    return pool;
}

/* A new pool takes the entry of a destroyed one that had its handle. */
static void remember(CUmemoryPool handle, struct location location)
{
    pthread_mutex_lock(&lock);
    struct pool *pool = find(handle);
    if (!pool && (pool = malloc(sizeof *pool))) {
        *pool = (struct pool){pools, handle};
        pools = pool;
    }
    if (pool)
        pool->location = location;
    pthread_mutex_unlock(&lock);
}

struct location pools_find(CUmemoryPool handle)
{
    pthread_mutex_lock(&lock);
    const struct pool *pool = find(handle);
    struct location location = pool ? pool->location : (struct location){KIND_DEVICE};
    pthread_mutex_unlock(&lock);
    return location;
}

void pools_after(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
#define GIVES(name, handle, location)                  \
    case CUPTI_DRIVER_TRACE_CBID_##name: {             \
        const name##_params *p = call->functionParams; \
        remember(*p->handle, location);                \
        break;                                         \
    }
    switch (id) {
        GIVES(cuMemPoolCreate, pool, pools_locate(&p->poolProps->location, p->poolProps->allocType))
        GIVES(cuDeviceGetDefaultMemPool, pool_out, ((struct location){KIND_DEVICE, p->dev + 1U}))
        GIVES(cuDeviceGetMemPool, pool, ((struct location){KIND_DEVICE, p->dev + 1U}))
#if CUDA_VERSION >= 13000
        GIVES(cuMemGetDefaultMemPool, pool_out, pools_locate(p->location, p->type))
        GIVES(cuMemGetMemPool, pool, pools_locate(p->location, p->type))
#endif
    default:
        break;
    }
}
#endif
