/* Times commands on the device. The probe retains each command's event, and reads it during one of
 * the program's later calls. A driver's callbacks would come too late for a program that exits
 * right after clFinish. Do not call any of these with the objects lock held. */
#pragma once

#include "record/probes/opencl/call.h"

typedef void event_callback(cl_event event, cl_int state, void *data);

void timing_start(void);

/* Adds the event of the call's command to those waiting to be timed. */
void timing_watch(const struct call *call, cl_event event, uint64_t bytes);

/* Records finished commands, up to a queue's first unfinished one. `thorough` skips a few such. */
void timing_collect(bool thorough);

/* Collects at most once a millisecond: querying a running command costs more than a launch. */
void timing_collect_if_due(uint64_t now_ns);

/* Before the last release of a queue or context: releases the probe's events, which would keep it
 * alive. After timing_expect_destructor() the program may be waiting for a context's destructor
 * callback, so even unfinished commands are released, untimed. */
void timing_let_go(void);
void timing_expect_destructor(void);

/* Forgets an event that the program is releasing once too often, taking the probe's reference. */
void timing_give_up(cl_event event);

/* Around queries: keeps the probe's references out of reference counts. */
void timing_settle_count(cl_uint what);
void timing_event_answered(struct call *call, cl_event event, cl_uint what, void *value);

/* Around clSetEventCallback. A driver may hold the event's lock during the callback, so the
 * callback is wrapped to keep the probe from querying that event meanwhile. */
void timing_wrap_callback(cl_event event, event_callback **callback, void **data);
void timing_drop_failed_callback(const struct call *call, event_callback *callback, void *data);
