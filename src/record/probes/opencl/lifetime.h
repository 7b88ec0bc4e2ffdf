/* Tracks objects from their creation to their last release. These take the objects lock themselves,
 * unless noted. Those that run after a call do nothing if the call created nothing. */
#pragma once

#include "record/probes/opencl/call.h"
#include "record/probes/opencl/objects.h"

/* Needs call_lock(). Adds an object and records it. May return NULL. */
struct object *lifetime_add(struct call *call, const void *handle, enum object_kind kind,
                            const void *parent, uint64_t bytes, uint64_t detail);

/* Needs call_lock(). Records a use after release. `sequence` is that of the RECORD_ACQUIRE. */
void lifetime_record_stale(struct call *call, const void *handle, enum object_kind kind,
                           uint64_t sequence);

/* A context's `detail` is its device's number. */
void lifetime_made(struct call *call, const void *handle, enum object_kind kind, const void *parent,
                   uint64_t detail);

/* For a call that fills `items` with objects: returns where it should put their count. */
cl_uint *lifetime_count_into(struct call *call, const void *items, cl_uint *count_out);
void lifetime_made_devices(struct call *call, const cl_device_id *devices, const cl_uint *count);

void lifetime_check_retain(struct call *call, const void *handle, enum object_kind kind);
void lifetime_retained(struct call *call, const void *handle, enum object_kind kind);
void lifetime_release(struct call *call, const void *handle, enum object_kind kind);

/* Before a call: records a stale use if the program has already released the object. */
void lifetime_check(struct call *call, const void *handle, enum object_kind kind);
void lifetime_check_events(struct call *call, cl_uint count, const cl_event *events);

/* The driver will hand the object to a callback, so it may be used without a reference. */
void lifetime_lend(const void *handle);

/* After a clGet*Info query: an object that it returned may also be used without a reference. */
void lifetime_fetched(struct call *call, cl_uint what, const void *value);
