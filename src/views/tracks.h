/* Assigns trace events to tracks, the rows of a timeline, and names the events and the tracks. */
#pragma once

#include "analysis/timeline.h"

/* In the order in which a process's tracks are displayed. */
enum track_kind {
    TRACK_TESTS,
    TRACK_SAMPLES,
    TRACK_WAITS,
    TRACK_READY,
    TRACK_RANGES,
    TRACK_CALLS,
    TRACK_QUEUE,
    TRACK_PAGING,
    TRACK_UNFINISHED, /* GPU work whose queue is not known */
};

struct track {
    enum track_kind kind;
    enum span_domain runtime; /* this and the next two are for TRACK_QUEUE */
    uint32_t device;
    uint64_t queue; /* the CUDA stream's ID; OpenCL queues are numbered from 1 */
    uint32_t image;
    uint32_t thread;
};

/* To initialise, zero the struct and set `profile`. */
struct tracks {
    struct profile *profile;
    VECTOR(struct track) all;
    struct map index;
    struct map queue_counts;
    struct map gpu_names;
};

void tracks_deinit(struct tracks *tracks);

/* These return an index into `all`. `event` is a sample, or of a kind in SLICE_TRACE_BITS. */
uint32_t tracks_place(struct tracks *tracks, const struct trace_event *event);
uint32_t tracks_of_thread(struct tracks *tracks, enum track_kind kind, uint32_t thread);
uint32_t tracks_of_unfinished(struct tracks *tracks, const struct unfinished_launch *unfinished);

/* Returns the name, as a string ID, of an event whose kind is in SLICE_TRACE_BITS. */
uint32_t tracks_name(struct tracks *tracks, const struct trace_event *event);

/* Visits each allocation failure, each kernel's fault, and each process's death by a signal. */
typedef void failure_visitor(void *context, uint32_t image, uint64_t time_ns, const char *text);
void tracks_each_failure(const struct profile *profile, failure_visitor *visit, void *context);

/* The caller frees both titles. */
char *track_title(const struct tracks *tracks, const struct track *track);
char *track_process_title(const struct profile *profile, uint32_t image);

const char *track_kind_name(enum track_kind kind);
const char *runtime_name(enum span_domain runtime); /* NULL for none */
const char *activity_kind_name(const struct trace_event *activity);
