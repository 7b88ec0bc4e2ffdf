/* Device times. The probe keeps a reference to each command's event, and reads it during one of the
 * program's later calls. A driver's callbacks would come too late for a program that exits right
 * after clFinish. None of these may be called with the lock on the objects. */
#pragma once

#include "record/probes/opencl/call.h"

typedef void event_callback(cl_event event, cl_int state, void *data);

void timing_start(void);

/* Follows the event of the call's command. */
void timing_watch(const struct call *call, cl_event event, uint64_t bytes);

/* Records the commands that have finished. `thorough` also looks past some that have not. */
void timing_collect(bool thorough);

/* The same, now and then: asking a driver about a command in flight costs more than a launch. */
void timing_collect_if_due(uint64_t now_ns);

/* Before the last release of a queue or a context: the probe's events must not keep it from going.
 * If the program may be waiting for a context's destructor, even unfinished commands are let go,
 * untimed. */
void timing_let_go(void);
void timing_expect_destructor(void);

/* The program is releasing the probe's reference to the event. */
void timing_give_up(cl_event event);

/* Around queries: keeps the probe's references out of reference counts. */
void timing_settle_count(cl_uint what);
void timing_event_answered(struct call *call, cl_event event, cl_uint what, void *value);

/* Around clSetEventCallback. A driver may hold the event's lock during a callback, so that event is
 * not looked at from within it. */
void timing_wrap_callback(cl_event event, event_callback **callback, void **data);
void timing_drop_failed_callback(const struct call *call, event_callback *callback, void *data);
