/* What every enqueue shares: its memory is charged, its launch is recorded, and its event is
 * followed. These take the lock themselves. */
#pragma once

#include "record/probes/opencl/call.h"

/* Returns where the driver should put the event. Answers the call if the memory is over the limit.
 */
cl_event *command_begin(struct call *call, cl_command_queue queue, cl_uint wait_count,
                        const cl_event *wait_list, cl_event *event, const struct work *work);
void command_end(struct call *call);

/* After an enqueue that names no queue. */
void command_made_event(struct call *call, const cl_event *event);
