#include "record/probes/opencl/memory.h"

#include "record/probes/opencl/devices.h"
#include "record/probes/opencl/lifetime.h"

#include <search.h>
#include <stdlib.h>

struct range {
    uintptr_t start;
    uintptr_t last;
};

static void *svm_ranges; /* a tsearch() tree of the allocations */

void memory_made(struct call *call, cl_mem memory, cl_context context, size_t bytes,
                 const void *host)
{
    call->wanted_bytes = bytes;
    if (!memory)
        return;
    call_lock(call);
    const struct object *shared = host ? svm_find(host) : NULL;
    if (shared && shared->references)
        lifetime_add(call, memory, KIND_MEMORY, shared->handle, 0, 0);
    else
        lifetime_add(call, memory, KIND_MEMORY, context, bytes, 0);
    call_unlock(call);
}

void memory_made_shaped(struct call *call, cl_mem memory, cl_context context, cl_mem view_of)
{
    size_t bytes = 0;
    if (memory && !view_of)
        call->next->clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    if (view_of)
        lifetime_made(call, memory, KIND_MEMORY, view_of, 0);
    else
        memory_made(call, memory, context, bytes, NULL);
    objects_lock();
    struct object *object = objects_find(memory, KIND_MEMORY);
    if (object)
        object->is_shaped = true;
    objects_unlock();
}

static void record_mapping(struct call *call, enum record_kind kind, const struct object *object,
                           const void *address)
{
    if (object)
        call_record(call, kind,
                    (uint64_t[RESOURCE_FIELDS]){[RESOURCE_HANDLE] = (uintptr_t)object->handle,
                                                [RESOURCE_PARENT] = (uintptr_t)address});
}

void memory_mapped(struct call *call, enum record_kind kind, cl_mem memory, const void *address)
{
    if (call->status)
        return;
    call_lock(call);
    record_mapping(call, kind, objects_find(memory, KIND_MEMORY), address);
    call_unlock(call);
}

/* Overlapping ranges compare equal, so that tfind() finds the range that holds an address. */
static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;
    return a->last < b->start ? -1 : a->start > b->last;
}

static struct range *find_range(const void *pointer)
{
    struct range point = {(uintptr_t)pointer, (uintptr_t)pointer};
    struct range **found = tfind(&point, &svm_ranges, compare_ranges);
    return found ? *found : NULL;
}

static void add_range(const struct object *object)
{
    struct range *range = malloc(sizeof *range);
    if (!range)
        return;
    *range =
        (struct range){(uintptr_t)object->handle, (uintptr_t)object->handle + object->bytes - 1};
    struct range **entry = tsearch(range, &svm_ranges, compare_ranges);
    if (!entry || *entry != range)
        free(range);
}

struct object *svm_find(const void *pointer)
{
    const struct range *range = find_range(pointer);
    return objects_find(range ? (const void *)range->start : pointer, KIND_SVM);
}

void svm_reserve(struct call *call, cl_context context, size_t bytes)
{
    objects_lock();
    const struct object *owner = objects_find(context, KIND_CONTEXT);
    call->device = owner ? owner->detail : 0;
    call->wanted_bytes = bytes;
    if (devices_over_limit((uint8_t)call->device, bytes))
        call_answer(call, CL_SUCCESS);
    objects_unlock();
}

static void make_resident(struct call *call, struct object *object, uint8_t device)
{
    add_range(object);
    devices_charge(object, device);
    call_record(call, RECORD_RESIDE,
                (uint64_t[RESOURCE_FIELDS]){
                    [RESOURCE_HANDLE] = (uintptr_t)object->handle, [RESOURCE_DEVICE] = device});
}

/* clSVMAlloc returns no error code, and programs call it to test what a device supports. So a
 * failure counts as a shortage only if the request is one that any device would accept. */
static bool is_plain_request(uint64_t bytes, cl_mem_flags flags, cl_uint alignment)
{
    return bytes &&
           !(flags & ~(cl_mem_flags)(CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY)) &&
           alignment <= sizeof(cl_long16) && !(alignment & (alignment - 1));
}

void svm_made(struct call *call, const void *pointer, cl_context context, cl_mem_flags flags,
              cl_uint alignment)
{
    uint64_t bytes = call->wanted_bytes;
    if (!pointer) {
        if (call->answered || is_plain_request(bytes, flags, alignment))
            call_record_shortage(call, CL_SUCCESS);
        return;
    }
    call_lock(call);
    struct object *object = lifetime_add(call, pointer, KIND_SVM, context, bytes, 0);
    if (object)
        make_resident(call, object, (uint8_t)call->device);
    call_unlock(call);
}

void svm_free(struct call *call, cl_uint count, void *const *pointers)
{
    call_lock(call);
    for (cl_uint i = 0; pointers && i < count; i++) {
        if (!pointers[i])
            continue;
        struct object *object = objects_find(pointers[i], KIND_SVM);
        struct range *range = object && object->references ? find_range(pointers[i]) : NULL;
        if (range)
            tdelete(range, &svm_ranges, compare_ranges);
        free(range);
        if (object)
            objects_release(object);
        call_record(call, RECORD_RELEASE,
                    (uint64_t[RESOURCE_FIELDS]){
                        [RESOURCE_HANDLE] = (uintptr_t)pointers[i],
                        [RESOURCE_KIND] = call_string(call, object_kind_names[KIND_SVM]),
                    });
    }
    call_unlock(call);
}

void svm_keep_if_failed(struct call *call, cl_uint count, void *const *pointers)
{
    if (!call->status)
        return;
    call_lock(call);
    for (cl_uint i = 0; pointers && i < count; i++) {
        struct object *object = objects_find(pointers[i], KIND_SVM);
        if (!object || object->references)
            continue;
        objects_retain(object);
        call_record(call, RECORD_RETAIN,
                    (uint64_t[RESOURCE_FIELDS]){[RESOURCE_HANDLE] = (uintptr_t)pointers[i]});
        make_resident(call, object, (uint8_t)call->device);
    }
    call_unlock(call);
}

void svm_check(struct call *call, const void *pointer)
{
    call_lock(call);
    const struct object *object = svm_find(pointer);
    if (object && object_is_stale(object))
        lifetime_record_stale(call, object->handle, KIND_SVM, object->sequence);
    call_unlock(call);
}

void svm_mapped(struct call *call, enum record_kind kind, const void *pointer)
{
    if (call->status)
        return;
    call_lock(call);
    record_mapping(call, kind, svm_find(pointer), pointer);
    call_unlock(call);
}
