/* Makes sense of perf's records, for both samplers that have them. */
#pragma once

#include "record/attach/perf_events.h"
#include "record/attach/targets.h"

struct perf_sample {
    struct target *target;
    int tid;
    uint64_t event; /* the ID of the one that was opened, also if this one is inherited */
    struct sample sample;
    struct cursor rest; /* the user's registers and stack, if they were asked for */
};

/* Follows forks, execs, exits, names and mappings. Returns true for a sample of a wanted user
 * thread, which is left to the caller; it writes those of the kernel's own threads itself. */
bool perf_record_follow(struct attachment *attachment, const struct perf_events *events,
                        struct perf_record *record, struct perf_sample *sample);

/* Reads the kernel's names, or notes why there are none. */
void perf_load_kernel_names(struct attachment *attachment);
