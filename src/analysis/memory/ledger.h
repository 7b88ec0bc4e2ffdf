/* One ledger for every kind of resource. It reads an image's resource events in order, and counts
 * the program's references itself: a driver's counts include its own. */
#pragma once

#include "analysis/memory/blocks.h"
#include "analysis/memory/growth.h"
#include "analysis/memory/heap_callers.h"
#include "analysis/memory/holdings.h"
#include "analysis/memory/tests.h"
#include "model/sites.h"

#define NO_SITE UINT32_MAX

/* The objects that one stack made in one test. What every event touches comes first. */
struct origin {
    uint64_t count; /* with the next, of those that exist */
    uint64_t bytes;
    uint64_t made_count;
    uint64_t made_bytes;
    /* What existed at the peak, saved at the first change after that. */
    uint64_t peak_number;
    uint64_t count_at_peak;
    uint64_t bytes_at_peak;
    uint32_t followed; /* its live blocks of the heap, whatever each stands for */
    uint32_t site;     /* in its pool's growth watch, or NO_SITE */
    enum resource resource;
    bool selected;             /* made within the filter */
    struct heap_caller caller; /* on the heap */

    uint32_t kind;
    uint32_t stack;
    uint32_t test;
    uint32_t leak; /* at the end: 1 + its index among the leaks, or 0 */
    uint64_t brief_count;
    uint64_t brief_bytes;
};

/* Memory whose bytes add up: the host's heap, or all of the devices'. */
struct pool {
    struct growth_watch growth;
    uint64_t bytes;
    uint64_t peak_bytes;
    uint64_t peak_ns;
    uint64_t peak_number;
};

struct ledger {
    struct recording *recording;
    struct listener listener; /* of memory */
    struct sites sites;
    struct tests tests;
    struct verdicts verdicts;
    struct map misuse_index;
    uint32_t heap_kind;              /* string */
    size_t highest_peaks[RESOURCES]; /* 1 + its index among the verdicts, or 0 */

    /* Of the image that is being read. */
    uint32_t image;
    uint32_t thread; /* with the next, of its latest event */
    uint64_t time_ns;
    struct holdings holdings;
    VECTOR(struct origin) origins; /* entry 0 is unused */
    struct map origin_index;
    VECTOR(uint32_t) heap_origins; /* by stack: that of its last block, or 0 */
    struct pool pools[RESOURCES];
    struct map device_names;
    size_t first_shortage;
    struct blocks blocks;
    uint64_t heap_clock;
    VECTOR(struct block) moving; /* by thread: the block of its unfinished realloc */
};

void ledger_init(struct ledger *ledger, struct recording *recording);
void ledger_deinit(struct ledger *ledger);

/* Takes any event. What is not `selected` is followed, but gives no verdict. */
void ledger_observe(struct ledger *ledger, const struct event *event, bool selected);

/* After an image's last event: adds what is left to the verdicts, and forgets the rest. */
void ledger_end_image(struct ledger *ledger);

/* The same without verdicts: it only tells the listener what is left. */
void ledger_abandon_image(struct ledger *ledger);

/* Between the ledger's own files. */

/* Returns the origin of what the event makes. */
uint32_t ledger_origin_for(struct ledger *ledger, const struct event *event, bool selected);
void ledger_count_in(struct ledger *ledger, uint32_t origin, uint64_t count, uint64_t bytes);
void ledger_count_out(struct ledger *ledger, uint32_t origin, uint64_t count, uint64_t bytes);

/* Starts to fetch what the heap's events among these will need. */
void ledger_foresee_heap(struct ledger *ledger, const struct event *events, size_t count);

/* Returns false if the event is not about the heap. */
bool ledger_observe_heap(struct ledger *ledger, const struct event *event, bool selected);
void ledger_conclude_heap(struct ledger *ledger);
void ledger_conclude_pools(struct ledger *ledger);
void ledger_record_shortage(struct ledger *ledger, const struct event *event);
void ledger_conclude_shortages(struct ledger *ledger);
void ledger_conclude_leaks(struct ledger *ledger);

/* Takes an event that makes something, or a shortage. */
static inline enum resource ledger_resource_of(const struct ledger *ledger,
                                               const struct event *event)
{
    return event->kind == EVENT_ALLOCATE || event->resource.kind == ledger->heap_kind ? ON_HEAP
                                                                                      : ON_GPU;
}

static inline struct origin *ledger_origin(const struct ledger *ledger,
                                           const struct holding *object)
{
    return &ledger->origins.items[object->origin];
}

/* Some of an origin's objects. */
static inline struct share origin_share(const struct origin *origin, uint64_t count, uint64_t bytes)
{
    return (struct share){origin->kind, origin->stack, origin->test, count, bytes};
}

static inline struct share ledger_share(const struct ledger *ledger, const struct holding *object)
{
    return origin_share(ledger_origin(ledger, object), 1, object->bytes);
}
