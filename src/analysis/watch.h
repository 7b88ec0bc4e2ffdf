/* Follows a growing recording for `top`. Keeps totals for the whole run and for a recent window. */
#pragma once

#include "analysis/timeline.h"

#define WATCH_SLOTS 10
#define WATCH_SLOT_NS (500 * NS_PER_MS)
#define WATCH_WINDOW_NS (WATCH_SLOTS * WATCH_SLOT_NS)

struct amount {
    int64_t weight; /* nanoseconds, or bytes */
    int64_t count;
};

static inline void amount_add(struct amount *sum, struct amount part)
{
    sum->weight = (int64_t)((uint64_t)sum->weight + (uint64_t)part.weight);
    sum->count = (int64_t)((uint64_t)sum->count + (uint64_t)part.count);
}

/* A running total, and its parts in the last WATCH_SLOTS time slots. */
struct tally {
    enum trace_kind kind; /* the key: this and the next three, as in struct trace_event */
    uint32_t stack;
    uint32_t name;
    uint32_t api;
    struct amount all;
    uint64_t newest; /* the number of the latest slot that was added to */
    struct amount slots[WATCH_SLOTS];
};

struct tallies {
    VECTOR(struct tally) all;
    struct map index;
};

struct follower {
    struct replay *replay;
    struct timeline_walk *walk;
    bool is_done;
};

struct watch {
    const char *path;
    struct profile profile; /* only its frames and what the filter needs are filled */
    struct timeline timeline;
    VECTOR(struct follower) followers; /* by image */
    struct timeline_walk *walk;        /* of the image that is being read */
    struct tallies by_metric[METRICS];
    struct wait_log log;
    struct tallies waits;   /* by stack, kind as `name`, and as `api` whether it is of interest */
    struct tallies kernels; /* by name */
    struct tallies memory;  /* what is held, by stack and kind */
    uint64_t now_ns;        /* since the recording's start; after its end, the last event's time */
    uint64_t last_ns;
    uint64_t lost;
    size_t processes; /* this and `running` count only those within the filter */
    size_t running;
    bool is_live;
};

/* The watch keeps pointers to these arguments, and must not be moved. */
void watch_init(struct watch *watch, const char *path, struct recording *recording,
                const struct filter *filter);
void watch_deinit(struct watch *watch);

/* Reads the journals and events that have appeared since the last call. */
bool watch_update(struct watch *watch, struct error *error);

/* The part of a tally in the recent window; and the window's length, which is shorter at first. */
struct amount watch_recent(const struct watch *watch, const struct tally *tally);
uint64_t watch_window_ns(const struct watch *watch);

/* Whether the metric is tallied in `by_metric`. The others use `waits`, `kernels` and `memory`. */
static inline bool watch_has_functions(enum metric_id metric)
{
    return metric == METRIC_CPU || !metrics[metric].has_analysis;
}
