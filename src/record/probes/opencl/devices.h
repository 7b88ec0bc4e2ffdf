/* Numbers the devices, and keeps account of their memory against an emulated size. */
#pragma once

#include "record/probes/opencl/call.h"
#include "record/probes/opencl/objects.h"

/* Device numbers start at 1. A sub-device has its root's number; excess devices share the last. */
#define MAX_DEVICES 31

/* The emulated memory size of each device, in bytes; 0 for no limit. */
extern uint64_t devices_limit;

/* Returns whether there is a limit. */
bool devices_read_limit(void);

/* These take the objects lock. The second returns the context's first device, or 0 if unknown. */
uint8_t devices_number(struct call *call, cl_device_id device);
uint8_t devices_of_context(struct call *call, cl_context context);

/* After clGetDeviceInfo: caps the reported memory sizes at the limit. */
void devices_shrink_answer(const struct call *call, cl_uint what, void *value);

/* The rest need the objects lock. */

bool devices_over_limit(uint8_t device, uint64_t more_bytes);
void devices_charge(struct object *object, uint8_t device);
/* `which` has a bit for each device. */
void devices_refund(struct object *object, uint32_t which);
