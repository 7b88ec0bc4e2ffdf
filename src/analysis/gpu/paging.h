/* Unified memory's migrations and faults, by where the memory was allocated. */
#pragma once

#include "model/event.h"
#include "model/sites.h"

struct paging_total {
    uint64_t count;
    uint64_t amount; /* bytes, or a number of faults */
    uint64_t ns;
};

struct paging_site {
    uint32_t stack; /* 0 for memory from no known call, such as __managed__ variables */
    uint64_t allocated;
    uint64_t most_trips; /* the most migrations of any one page to a device */
    struct paging_total by_kind[PAGING_KINDS];
};

struct managed_piece {
    uint64_t address;
    uint64_t bytes;
    uint64_t time_ns;
    uint32_t site;
    uint32_t serial; /* of the allocation */
    uint32_t older;  /* 1 + the index of the previous piece in this region, or 0 */
    /* This piece and older ones before `beyond` lie in [low, high), so a search can skip them. */
    uint32_t beyond; /* numbered like `older`; a loop that reuses addresses makes long runs */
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
    /* The rest is the state of the image that is being read. */
    VECTOR(struct managed_piece) pieces;
    struct map newest_piece;
    uint64_t region_sizes; /* bit n is set if regions of 2^n bytes are in use */
    VECTOR(struct page_trips) trips;
    struct map trip_index;
};

void gpu_paging_deinit(struct gpu_paging *paging);
void gpu_paging_allocate(struct gpu_paging *paging, const struct event *acquire);
void gpu_paging_observe(struct gpu_paging *paging, const struct event *event);
void gpu_paging_end_image(struct gpu_paging *paging);
void gpu_paging_finish(struct gpu_paging *paging, struct sites *sites);

/* Migrations to a device happen during its faults, if it has any, so the two are not added. */
static inline uint64_t paging_cost_ns(const struct paging_site *site)
{
    const struct paging_total *totals = site->by_kind;
    return totals[PAGING_TO_HOST].ns +
           GREATER(totals[PAGING_GPU_FAULTS].ns,
                   totals[PAGING_TO_DEVICE].ns + totals[PAGING_BETWEEN_DEVICES].ns);
}
