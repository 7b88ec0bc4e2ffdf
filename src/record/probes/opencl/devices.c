#include "record/probes/opencl/devices.h"

#include "base/variables.h"

#include <stdlib.h>
#include <string.h>

#define MOST_PARTITION_LEVELS 8
#define MOST_CONTEXT_DEVICES 256

uint64_t devices_limit;

static struct device {
    cl_device_id handle;
    uint64_t used;
} devices[MAX_DEVICES + 1];

bool devices_read_limit(void)
{
    const char *text = getenv(VARIABLE_GPU_LIMIT);
    char *end = NULL;
    uint64_t bytes = text ? strtoull(text, &end, 10) : 0;
    devices_limit = end && !*end ? bytes : 0;
    return devices_limit;
}

static cl_device_id root_of(const struct call *call, cl_device_id device)
{
    for (int level = 0; level < MOST_PARTITION_LEVELS; level++) {
        cl_device_id parent = NULL;
        call->next->clGetDeviceInfo(device, CL_DEVICE_PARENT_DEVICE, sizeof parent, &parent, NULL);
        if (!parent)
            break;
        device = parent;
    }
    return device;
}

uint8_t devices_number(struct call *call, cl_device_id device)
{
    device = root_of(call, device);
    objects_lock();
    uint8_t number = 1;
    while (number < MAX_DEVICES && devices[number].handle && devices[number].handle != device)
        number++;
    bool is_new = !devices[number].handle;
    if (is_new)
        devices[number].handle = device;
    objects_unlock();
    if (is_new) {
        char name[256] = "";
        call->next->clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
        agent->tell(NOTE_DEVICE, number, name);
    }
    return number;
}

uint8_t devices_of_context(struct call *call, cl_context context)
{
    cl_device_id list[MOST_CONTEXT_DEVICES] = {NULL};
    if (context)
        call->next->clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof list, list, NULL);
    return list[0] ? devices_number(call, list[0]) : 0;
}

void devices_shrink_answer(const struct call *call, cl_uint what, void *value)
{
    if (!devices_limit || call->status || !value ||
        (what != CL_DEVICE_GLOBAL_MEM_SIZE && what != CL_DEVICE_MAX_MEM_ALLOC_SIZE))
        return;
    cl_ulong bytes;
    memcpy(&bytes, value, sizeof bytes);
    bytes = LESSER(bytes, devices_limit);
    memcpy(value, &bytes, sizeof bytes);
}

bool devices_over_limit(uint8_t device, uint64_t more_bytes)
{
    return devices_limit &&
           (more_bytes > devices_limit || devices[device].used > devices_limit - more_bytes);
}

void devices_charge(struct object *object, uint8_t device)
{
    object->resident |= 1U << device;
    devices[device].used += object->bytes;
}

void devices_refund(struct object *object, uint32_t which)
{
    for (uint32_t bits = object->resident & which; bits; bits &= bits - 1)
        devices[__builtin_ctz(bits)].used -= object->bytes;
    object->resident &= ~which;
}
