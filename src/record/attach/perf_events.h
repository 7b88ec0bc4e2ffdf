/* Opens perf events, with a ring for each CPU, and reads the rings in order of time. */
#pragma once

#include "base/cursor.h"
#include "record/attach/attach.h"

#include <linux/perf_event.h>

struct perf_ring {
    int cpu;
    int fd;
    struct perf_event_mmap_page *page;
    uint64_t head;
    uint64_t tail;
    uint64_t next_ns; /* of the record at the tail */
};

struct perf_events {
    struct perf_event_attr attributes;
    bool is_modern; /* Linux 4.1 or later: CLOCK_MONOTONIC, inodes of mappings, the exec flag */
    size_t ring_size;
    VECTOR(struct perf_ring) rings;
    id_vector descriptors;
    uint8_t *scratch; /* for a record that wraps around */
};

struct perf_request {
    struct attach_event event;
    uint64_t period;     /* in the event's own unit */
    uint32_t stack_copy; /* 0 for neither stack nor registers */
    bool is_inherited;
    bool starts_at_exec;
    size_t ring_size;
};

struct perf_record {
    uint32_t type;
    uint16_t flags;
    const struct perf_ring *ring;
    uint64_t time_ns;
    struct cursor body;
};

typedef void perf_visitor(void *context, struct perf_record *record);

/* Opens nothing yet. Needs perf_events_deinit(). */
void perf_events_init(struct perf_events *events, const id_vector *cpus,
                      const struct perf_request *request);
void perf_events_deinit(struct perf_events *events);

/* Opens events for a thread on every CPU; or with -1, for all that runs on each CPU. Returns 0 or
 * an errno value, which is ENOMEM if the rings cannot be mapped. */
int perf_events_add(struct perf_events *events, int tid);

void perf_events_enable(struct perf_events *events);

/* How many records the kernel has dropped; 0 before Linux 6.0. The rings alone cannot tell: each
 * reports its losses only along with its next record, which may never come. */
uint64_t perf_events_lost(const struct perf_events *events);

/* Visits the records up to `now_ns`. Without `is_modern`, visits all, timed at `now_ns`. */
void perf_events_read(struct perf_events *events, uint64_t now_ns, perf_visitor *visit,
                      void *context);

/* How many cycles a busy CPU runs in `period_ns`; 0 if cycles cannot be sampled. */
uint64_t perf_cycles_in(uint64_t period_ns);
