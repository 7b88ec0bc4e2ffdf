/* The steps common to every clEnqueue call: charge its memory to the device, record the launch, and
 * track its event. These take the objects lock themselves. */
#pragma once

#include "record/probes/opencl/call.h"

/* Returns where the driver should store the event. Fails the call if over the memory limit. */
cl_event *command_begin(struct call *call, cl_command_queue queue, cl_uint wait_count,
                        const cl_event *wait_list, cl_event *event, const struct work *work);
void command_end(struct call *call);

/* Records the event of an enqueue call that has no single queue parameter. */
void command_made_event(struct call *call, const cl_event *event);
