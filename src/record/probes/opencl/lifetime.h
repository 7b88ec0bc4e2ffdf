/* Follows objects from their creation to their last release. These take the lock themselves, unless
 * they say otherwise, and those that follow a call do nothing if it made nothing. */
#pragma once

#include "record/probes/opencl/call.h"
#include "record/probes/opencl/objects.h"

/* Needs call_lock(). Adds an object and records it. May return NULL. */
struct object *lifetime_add(struct call *call, const void *handle, enum object_kind kind,
                            const void *parent, uint64_t bytes, uint64_t detail);

/* Needs call_lock(). `sequence` is that of the object's acquire. */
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

/* Before a call: records it if the program has released the object. */
void lifetime_check(struct call *call, const void *handle, enum object_kind kind);
void lifetime_check_events(struct call *call, cl_uint count, const cl_event *events);

/* The driver will hand the object to a callback, so it may be used without a reference. */
void lifetime_lend(const void *handle);

/* After a query: the same holds for an object that it has returned. */
void lifetime_fetched(struct call *call, cl_uint what, const void *value);
