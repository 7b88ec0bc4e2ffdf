#include "record/probes/opencl/objects.h"

#include "base/hash.h"
#include "record/probes/opencl/devices.h"

#include <pthread.h>
#include <stdlib.h>

#define FIRST_BUCKETS 256

const char *const object_kind_names[] = {
    [KIND_CONTEXT] = "cl_context",
    [KIND_DEVICE] = "cl_device_id",
    [KIND_QUEUE] = "cl_command_queue",
    [KIND_MEMORY] = "cl_mem",
    [KIND_SVM] = "cl_svm",
    [KIND_SAMPLER] = "cl_sampler",
    [KIND_PROGRAM] = "cl_program",
    [KIND_KERNEL] = "cl_kernel",
    [KIND_EVENT] = "cl_event",
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct object *first_buckets[FIRST_BUCKETS];
static struct object **buckets = first_buckets;
static size_t bucket_count = FIRST_BUCKETS;
static size_t object_count;
static uint64_t last_serial;
static uint32_t unseen;

/* A circular list of destroyed objects: `gone.newer` is the oldest. */
static struct object gone = {.older = &gone, .newer = &gone};
static size_t gone_count;

void objects_lock(void)
{
    pthread_mutex_lock(&lock);
}

void objects_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void objects_start(void)
{
    pthread_atfork(objects_lock, objects_unlock, objects_unlock);
}

void objects_expect_unseen(bool expected)
{
    __atomic_add_fetch(&unseen, expected ? 1 : UINT32_MAX, __ATOMIC_RELAXED);
}

bool object_is_stale(const struct object *object)
{
    return !object->references && !object->lent && !__atomic_load_n(&unseen, __ATOMIC_RELAXED);
}

static struct object **link_to(const void *handle)
{
    struct object **link = &buckets[hash_pair((uintptr_t)handle, 0) & (bucket_count - 1)];
    while (*link && (*link)->handle != handle)
        link = &(*link)->next_in_bucket;
    return link;
}

struct object *objects_find(const void *handle, enum object_kind kind)
{
    struct object *object = *link_to(handle);
    return object && (!kind || object->kind == kind) ? object : NULL;
}

static void grow(void)
{
    struct object **old = buckets;
    size_t old_count = bucket_count;
    struct object **larger = calloc(2 * old_count, sizeof *larger);
    if (!larger)
        return;
    buckets = larger;
    bucket_count *= 2;
    for (size_t i = 0; i < old_count; i++) {
        for (struct object *object = old[i], *next; object; object = next) {
            next = object->next_in_bucket;
            object->next_in_bucket = NULL;
            *link_to(object->handle) = object;
        }
    }
    if (old != first_buckets)
        free(old);
}

static void leave_table(struct object *object)
{
    *link_to(object->handle) = object->next_in_bucket;
    object_count--;
}

static void leave_ring(struct object *object)
{
    object->older->newer = object->newer;
    object->newer->older = object->older;
    gone_count--;
}

static void remember(struct object *object)
{
    object->older = gone.older;
    object->newer = &gone;
    gone.older->newer = object;
    gone.older = object;
    gone_count++;
}

static void forget_oldest(void)
{
    struct object *oldest = gone.newer;
    leave_ring(oldest);
    leave_table(oldest);
    free(oldest);
}

/* Destroys the object if nothing holds it, and then each ancestor that only it kept alive. */
static void settle(struct object *object)
{
    while (object && object_is_gone(object)) {
        struct object *parent = object->parent;
        if (object->resident)
            devices_refund(object, UINT32_MAX);
        if (object->name || object->list) {
            free(object->name);
            free(object->list);
            object->name = object->list = NULL;
            object->list_count = 0;
        }
        object->parent = NULL;
        /* Only a memory object is surely destroyed: the driver may keep others for a callback. */
        object->lent &= object->kind != KIND_MEMORY;
        if (object->replaced)
            free(object);
        else
            remember(object);
        if (parent)
            parent->dependents--;
        object = parent;
    }
}

/* The driver has reused the handle of an object that seemed alive. The object was released once too
 * often, or by a call that the probe did not see. */
static void replace(struct object *object)
{
    leave_table(object);
    object->replaced = true;
    object->references = 0;
    settle(object);
}

struct object *objects_add(const void *handle, enum object_kind kind, struct object *parent)
{
    struct object *object = *link_to(handle);
    parent = parent && parent != object && !object_is_gone(parent) ? parent : NULL;
    if (parent)
        parent->dependents++;
    if (object && object_is_gone(object)) {
        leave_ring(object);
    } else {
        if (object)
            replace(object);
        if (gone_count > OBJECTS_REMEMBERED)
            forget_oldest();
        if (object_count >= bucket_count)
            grow();
        object = calloc(1, sizeof *object);
        if (!object)
            return NULL;
        *link_to(handle) = object;
        object_count++;
    }
    *object = (struct object){
        .handle = handle,
        .next_in_bucket = object->next_in_bucket,
        .parent = parent,
        .serial = ++last_serial,
        .references = 1,
        .kind = (uint8_t)kind,
    };
    return object;
}

void objects_retain(struct object *object)
{
    if (object_is_gone(object))
        leave_ring(object);
    object->references++;
}

void objects_release(struct object *object)
{
    if (object->references && !--object->references)
        settle(object);
}
