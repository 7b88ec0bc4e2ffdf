/* Unified memory's migrations and faults, by where the memory was allocated. */
#pragma once

#include "model/event.h"
#include "model/sites.h"

struct paging_total {
    uint64_t count;
    uint64_t amount; /* bytes, or a GPU's faults */
    uint64_t ns;
};

struct paging_site {
    uint32_t stack; /* 0 for memory from no known call, such as __managed__ variables */
    uint64_t allocated;
    uint64_t most_trips; /* how often its busiest page went to a device */
    struct paging_total by_kind[PAGING_KINDS];
};

struct managed_piece {
    uint64_t address;
    uint64_t bytes;
    uint64_t time_ns;
    uint32_t site;
    uint32_t serial; /* of the allocation */
    uint32_t older;  /* in the same region of addresses */
    /* It and the older ones up to `beyond` lie within these addresses, as in a loop. */
    uint32_t beyond;
    uint64_t low;
    uint64_t high;
};

struct page_trips {
    uint32_t serial;
    uint32_t count;
};

/* A zeroed one is empty. */
struct gpu_paging {
    VECTOR(struct paging_site)
    sites; /* after gpu_paging_finish(): those with events, worst first */
    struct map site_index;
    bool has_managed;
    /* The rest is of one image. */
    VECTOR(struct managed_piece) pieces;
    struct map newest_piece;
    uint64_t region_sizes; /* a bit for each that is in use */
    VECTOR(struct page_trips) trips;
    struct map trip_index;
};

void gpu_paging_deinit(struct gpu_paging *paging);
void gpu_paging_allocate(struct gpu_paging *paging, const struct event *acquire);
void gpu_paging_observe(struct gpu_paging *paging, const struct event *event);
void gpu_paging_end_image(struct gpu_paging *paging);
void gpu_paging_finish(struct gpu_paging *paging, struct sites *sites);

/* Migrations to a device happen within its faults, if it has any. */
static inline uint64_t paging_cost_ns(const struct paging_site *site)
{
    const struct paging_total *totals = site->by_kind;
    return totals[PAGING_TO_HOST].ns +
           GREATER(totals[PAGING_GPU_FAULTS].ns,
                   totals[PAGING_TO_DEVICE].ns + totals[PAGING_BETWEEN_DEVICES].ns);
}
