#include "record/probes/opencl/queues.h"

#include "record/probes/opencl/devices.h"
#include "record/probes/opencl/lifetime.h"
#include "record/probes/opencl/timing.h"

#include <stdlib.h>
#include <string.h>

cl_bitfield queue_profile_bits(struct call *call, cl_bitfield bits)
{
    call->queue.forced = !(bits & CL_QUEUE_PROFILING_ENABLE);
    call->queue.asked = NULL;
    call->queue.given = NULL;
    return bits | CL_QUEUE_PROFILING_ENABLE;
}

/* The length of a property list in words, without its terminating 0. */
static size_t length_of(const cl_ulong *list)
{
    size_t length = 0;
    while (list && list[length])
        length += 2;
    return length;
}

const cl_ulong *queue_profile_list(struct call *call, const cl_ulong *list)
{
    size_t length = length_of(list);
    size_t at = 0;
    while (at < length && list[at] != CL_QUEUE_PROPERTIES)
        at += 2;
    cl_bitfield bits = at < length ? list[at + 1] : 0;
    cl_ulong *given = bits & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE)
                          ? NULL
                          : calloc(length + 3, sizeof *given);
    call->queue.forced = given;
    call->queue.asked = list;
    call->queue.given = given;
    if (!given)
        return list;
    if (length)
        memcpy(given, list, length * sizeof *list);
    given[at] = CL_QUEUE_PROPERTIES;
    given[at + 1] = bits | CL_QUEUE_PROFILING_ENABLE;
    return given;
}

/* Saves the property list that the program asked for, reusing the buffer of the modified list. */
static void keep_asked_list(struct call *call, struct object *queue)
{
    queue->list = call->queue.given;
    queue->list_count = call->queue.asked ? (uint32_t)length_of(call->queue.asked) + 1 : 0;
    if (queue->list_count)
        memcpy(queue->list, call->queue.asked, queue->list_count * sizeof(cl_ulong));
    call->queue.given = NULL;
}

/* Asking for a device's default queue again returns the same one, retained. */
static bool is_held(cl_command_queue handle)
{
    objects_lock();
    const struct object *queue = objects_find(handle, KIND_QUEUE);
    bool held = queue && queue->references;
    objects_unlock();
    return held;
}

void queue_made(struct call *call, cl_command_queue queue, cl_context context, cl_device_id device)
{
    if (queue && is_held(queue)) {
        lifetime_retained(call, queue, KIND_QUEUE);
    } else if (queue) {
        uint8_t number = devices_number(call, device);
        call_lock(call);
        struct object *object = lifetime_add(call, queue, KIND_QUEUE, context, 0, number);
        if (object)
            object->unprofiled = call->queue.forced;
        if (object && call->queue.given)
            keep_asked_list(call, object);
        call_unlock(call);
    }
    free(call->queue.given);
}

/* Returns a copy of the program's property list, to be freed; or NULL if it was not altered. */
static cl_ulong *copy_asked_list(cl_command_queue handle, bool *had_list)
{
    objects_lock();
    const struct object *queue = objects_find(handle, KIND_QUEUE);
    cl_ulong *list = queue && queue->list ? calloc(queue->list_count + 1, sizeof *list) : NULL;
    if (list) {
        memcpy(list, queue->list, queue->list_count * sizeof *list);
        *had_list = queue->list_count;
    }
    objects_unlock();
    return list;
}

/* Drivers differ in what they return for CL_QUEUE_PROPERTIES_ARRAY. So the answer comes from a
 * temporary queue, created with the program's original list. */
void queue_answer(struct call *call, cl_command_queue queue, cl_uint what, size_t size, void *value,
                  size_t *size_out)
{
    const cl_icd_dispatch *next = call->next;
    bool had_list = false;
    size_t real_size = 0;
    timing_settle_count(what);
    if (what != CL_QUEUE_PROPERTIES_ARRAY ||
        next->clGetCommandQueueInfo(queue, what, 0, NULL, &real_size) != CL_SUCCESS || !real_size)
        return;
    cl_ulong *list = copy_asked_list(queue, &had_list);
    cl_context context = NULL;
    cl_device_id device = NULL;
    next->clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    next->clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    cl_command_queue twin = list ? next->clCreateCommandQueueWithProperties(
                                       context, device, had_list ? list : NULL, NULL)
                                 : NULL;
    if (twin) {
        call_answer(call, next->clGetCommandQueueInfo(twin, what, size, value, size_out));
        next->clReleaseCommandQueue(twin);
    }
    free(list);
}

static bool is_unprofiled(const void *handle, enum object_kind kind)
{
    objects_lock();
    const struct object *object = objects_find(handle, kind);
    bool unprofiled = object && object->unprofiled;
    objects_unlock();
    return unprofiled;
}

void queue_mask_answer(struct call *call, cl_command_queue queue, cl_uint what, void *value)
{
    lifetime_fetched(call, what, value);
    if (call->status || !value || what != CL_QUEUE_PROPERTIES || !is_unprofiled(queue, KIND_QUEUE))
        return;
    cl_bitfield bits;
    memcpy(&bits, value, sizeof bits);
    bits &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    memcpy(value, &bits, sizeof bits);
}

/* Once the program has switched profiling on or off itself, there is nothing more to hide. */
void queue_changed(struct call *call, cl_command_queue queue, cl_bitfield bits,
                   cl_bitfield *old_bits)
{
    queue_mask_answer(call, queue, CL_QUEUE_PROPERTIES, old_bits);
    objects_lock();
    struct object *object = objects_find(queue, KIND_QUEUE);
    if (object && !call->status && bits & CL_QUEUE_PROFILING_ENABLE)
        object->unprofiled = false;
    objects_unlock();
}

void queue_hide_profile(struct call *call, cl_event event)
{
    if (is_unprofiled(event, KIND_EVENT))
        call_answer(call, CL_PROFILING_INFO_NOT_AVAILABLE);
}
