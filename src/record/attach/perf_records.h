/* Decodes perf's records, for both samplers that use perf events. */
#pragma once

#include "record/attach/perf_events.h"
#include "record/attach/targets.h"

struct perf_sample {
    struct target *target;
    int tid;
    uint64_t event; /* the event's ID; for an inherited event, that of the original */
    struct sample sample;
    struct cursor rest; /* the user's registers and stack, if they were asked for */
};

/* Tracks forks, execs, exits, names and mappings. Returns true for a sample of a target's user
 * thread, which the caller must write. Samples of kernel threads are written here. */
bool perf_record_follow(struct attachment *attachment, const struct perf_events *events,
                        struct perf_record *record, struct perf_sample *sample);

/* Loads the kernel's symbols, or notes why there are none. */
void perf_load_kernel_names(struct attachment *attachment);
