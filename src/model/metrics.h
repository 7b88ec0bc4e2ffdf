/* The kinds of cost that a stack can have. The text report, JSON, HTML page, `top`, `diff` and the
 * exports all loop over these rows, so a new row appears in each of them. */
#pragma once

#include "model/trace_event.h"

enum metric_unit {
    IN_NANOSECONDS,
    IN_BYTES,
};

struct metric {
    const char *name; /* for --weight, and its key in JSON */
    enum metric_unit unit;
    uint32_t kinds;                                   /* TRACE_BIT()s of the events that count */
    bool (*accepts)(const struct trace_event *event); /* filters those events; NULL for all */
    const char *title;
    const char *label;    /* on the HTML page's button */
    const char *events;   /* a plural noun for its events */
    const char *pprof[2]; /* pprof's names for its count and its value */
    const char *if_empty; /* why an export would be empty, or NULL if a note says so already */
    /* A dedicated analysis sums it, and has its own tables. Other metrics are summed from their
     * trace events by analysis/costs.c, and get a table of functions. */
    bool has_analysis;
    bool is_sum; /* of other metrics, so views that show them all leave it out */
};

/* X(ID, name, its words in --help, the other members of struct metric) */
/* clang-format off */
#define METRIC_ROWS(X)                                                                             \
    X(CPU, "cpu", "CPU time (the default)", IN_NANOSECONDS, TRACE_BIT(SAMPLE), NULL,               \
      "CPU time", "CPU", "CPU samples", {"samples", "cpu"}, .has_analysis = true)                  \
    X(GPU, "gpu", "device time, under the stacks that launched it", IN_NANOSECONDS,                \
      TRACE_BIT(ACTIVITY), NULL, "GPU time", "GPU", "GPU activities", {"activities", "gpu"},       \
      "no timed GPU activity", .has_analysis = true)                                               \
    X(ALLOCATED, "alloc", "bytes allocated", IN_BYTES, TRACE_BIT(ACQUIRE), NULL,                   \
      "Allocated", "Allocated", "allocations", {"alloc_objects", "alloc_space"},                   \
      "no allocations; record with --heap", .has_analysis = true)                                  \
    X(LEAKED, "leak", "bytes never freed", IN_BYTES, TRACE_BIT(UNFREED), NULL,                     \
      "Leaked", "Leaked", "unfreed blocks", {"inuse_objects", "inuse_space"},                      \
      "no allocations; record with --heap", .has_analysis = true)                                  \
    X(WAIT, "wait", "time blocked or ready to run, over all threads", IN_NANOSECONDS,              \
      TRACE_BIT(WAIT), NULL, "Waiting", "Waiting", "waits", {"waits", "wait"},                     \
      "no waiting; -a and --no-wait leave it out", .has_analysis = true)                           \
    X(WALL, "wall", "cpu and wait together", IN_NANOSECONDS, TRACE_BIT(SAMPLE) | TRACE_BIT(WAIT),  \
      NULL, "Wall time", "Wall", "samples and waits", {"samples", "wall"},                         \
      "no waiting; -a and --no-wait leave it out", .has_analysis = true, .is_sum = true)
/* clang-format on */

enum metric_id {
#define METRIC_ID(id, ...) METRIC_##id,
    METRIC_ROWS(METRIC_ID) METRICS
#undef METRIC_ID
};

extern const struct metric metrics[METRICS];

#define METRICS_EACH(id) for (enum metric_id id = 0; (id) < METRICS; (id)++)

static inline bool metric_is_time(enum metric_id id)
{
    return metrics[id].unit == IN_NANOSECONDS;
}

static inline bool metric_is_sampled(enum metric_id id)
{
    return metrics[id].kinds & (TRACE_BIT(SAMPLE) | TRACE_BIT(WAIT));
}

static inline bool metric_takes(enum metric_id id, const struct trace_event *event)
{
    return metrics[id].kinds >> event->kind & 1 &&
           (!metrics[id].accepts || metrics[id].accepts(event));
}

/* The amount that an event adds to the metric, given that metric_takes() it. */
static inline uint64_t metric_weight(enum metric_id id, const struct trace_event *event)
{
    return metric_is_time(id) ? event->ns : event->bytes;
}
