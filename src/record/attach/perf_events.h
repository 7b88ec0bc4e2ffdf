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
    bool is_modern; /* as of Linux 4.1: CLOCK_MONOTONIC, inodes of mappings, and exec is told */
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

/* Adds a thread on every CPU; or for -1, the CPUs themselves. Returns 0 or an errno value, which is
 * ENOMEM if there is no room for a ring. */
int perf_events_add(struct perf_events *events, int tid);

void perf_events_enable(struct perf_events *events);

/* How many records the kernel has had no room for; 0 before Linux 6.0. A ring reports its losses
 * only along with its next record, which may never come. */
uint64_t perf_events_lost(const struct perf_events *events);

/* Visits what has come by `now_ns`. On an old kernel, that is the time of every record. */
void perf_events_read(struct perf_events *events, uint64_t now_ns, perf_visitor *visit,
                      void *context);

/* How many cycles a busy CPU goes through in this time; 0 if they cannot be sampled. */
uint64_t perf_cycles_in(uint64_t period_ns);
