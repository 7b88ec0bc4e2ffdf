/* Device times need profiling on every queue. The probe turns it on, and hides that from a program
 * that did not ask for it. These take the objects lock themselves. */
#pragma once

#include "record/probes/opencl/call.h"

/* These return the properties to create a queue with. queue_made() must follow. */
cl_bitfield queue_profile_bits(struct call *call, cl_bitfield bits);
const cl_ulong *queue_profile_list(struct call *call, const cl_ulong *list);
void queue_made(struct call *call, cl_command_queue queue, cl_context context, cl_device_id device);

/* Before and after clGetCommandQueueInfo. */
void queue_answer(struct call *call, cl_command_queue queue, cl_uint what, size_t size, void *value,
                  size_t *size_out);
void queue_mask_answer(struct call *call, cl_command_queue queue, cl_uint what, void *value);

/* After clSetCommandQueueProperty. */
void queue_changed(struct call *call, cl_command_queue queue, cl_bitfield bits,
                   cl_bitfield *old_bits);

/* Before clGetEventProfilingInfo. */
void queue_hide_profile(struct call *call, cl_event event);
