#include "analysis/memory/growth.h"

#define LEAST_OBJECTS 32

void growth_deinit(struct growth_watch *watch)
{
    VECTOR_FREE(&watch->sites);
    map_deinit(&watch->index);
    watch->work = 0;
}

uint32_t growth_site(struct growth_watch *watch, uint32_t kind, uint32_t stack)
{
    uint32_t number = map_intern(&watch->index, kind, stack, watch->sites.count + 1);
    if (number > watch->sites.count)
        *VECTOR_ADD(&watch->sites) = (struct site_history){.held = {.kind = kind, .stack = stack},
                                                           .first_work = watch->work};
    return number - 1;
}

void growth_acquire(struct growth_watch *watch, uint32_t site, uint64_t count, uint64_t bytes)
{
    struct site_history *history = &watch->sites.items[site];
    if (history->made >> history->shift == GROWTH_PERIODS) {
        for (size_t i = 0; i < GROWTH_PERIODS / 2; i++)
            history->floors[i] = LESSER(history->floors[2 * i], history->floors[2 * i + 1]);
        history->shift++;
    }
    uint32_t *floor = &history->floors[history->made >> history->shift];
    if (history->made % (1ULL << history->shift) == 0 || history->held.count < *floor)
        *floor = (uint32_t)history->held.count;
    history->made++;
    history->last_work = ++watch->work;
    history->held.count += count;
    history->held.bytes += bytes;
    if (history->held.count > history->most.count)
        history->most = history->held;
}

void growth_release(struct growth_watch *watch, uint32_t site, uint64_t count, uint64_t bytes)
{
    watch->sites.items[site].held.count -= count;
    watch->sites.items[site].held.bytes -= bytes;
}

/* Rules out a pool that stops growing, a batch that is freed now and then, and set-up that ends
 * early in the run. A site that still holds most of its objects is reported as a leak instead. */
static bool grew_steadily(const struct site_history *history, uint64_t all_work)
{
    if (LESSER(history->most.count, history->made) < LEAST_OBJECTS ||
        history->held.count * 2 > history->most.count ||
        (history->last_work - history->first_work) * 2 < all_work - history->first_work)
        return false;
    for (size_t i = 1; i <= (history->made - 1) >> history->shift; i++)
        if (history->floors[i] <= history->floors[i - 1])
            return false;
    return true;
}

void growth_conclude(const struct growth_watch *watch, uint32_t image, uint64_t least_bytes,
                     struct verdicts *verdicts)
{
    VECTOR_EACH(history, &watch->sites)
        if (history->most.bytes >= least_bytes && grew_steadily(history, watch->work))
            *VECTOR_ADD(&verdicts->growth) = (struct growth){image, history->most};
}
