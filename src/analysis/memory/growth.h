/* Finds the sites that hold more and more while the program works, though all is freed in the end.
 * Memory is constant for each site. A zeroed watch is empty. */
#pragma once

#include "analysis/memory/verdicts.h"
#include "base/map.h"

#define GROWTH_PERIODS 16

/* One stack's objects of one kind, whatever the test. */
struct site_history {
    struct share held;
    struct share most;
    uint64_t made;
    uint64_t first_work; /* the watch's count of work, at its first and last acquire */
    uint64_t last_work;
    /* The least that it held before an acquire, in each period of 2^shift acquires. */
    uint32_t floors[GROWTH_PERIODS];
    uint8_t shift;
};

struct growth_watch {
    VECTOR(struct site_history) sites;
    struct map index;
    /* Acquires and launches. Unlike time, it does not run on while a kernel is compiled. */
    uint64_t work;
};

void growth_deinit(struct growth_watch *watch);

/* Returns the site's index. */
uint32_t growth_site(struct growth_watch *watch, uint32_t kind, uint32_t stack);
void growth_acquire(struct growth_watch *watch, uint32_t site, uint64_t count, uint64_t bytes);
void growth_release(struct growth_watch *watch, uint32_t site, uint64_t count, uint64_t bytes);

/* Sites that never held `least_bytes` are left out. */
void growth_conclude(const struct growth_watch *watch, uint32_t image, uint64_t least_bytes,
                     struct verdicts *verdicts);
