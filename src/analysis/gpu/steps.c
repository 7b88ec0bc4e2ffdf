#include "analysis/gpu/steps.h"

#include <string.h>

#define MOST_LAPS 32
#define LEAST_STEPS 4
#define FAIR_PERCENT 10
/* The first steps often take another path, so the sites of one step differ a little in count. */
#define LEAST_LEEWAY 3
#define LEEWAY_PERCENT 5

static struct device_clock difference(struct device_clock later, const struct device_clock *earlier)
{
    later.span_ns -= earlier->span_ns;
    later.busy_ns -= earlier->busy_ns;
    later.kernel_ns -= earlier->kernel_ns;
    for (size_t gap = 0; gap < STEP_GAPS; gap++)
        later.gap_ns[gap] -= earlier->gap_ns[gap];
    return later;
}

void laps_add_launch(struct laps *laps, const struct device_clock *now)
{
    if (laps->launches > 1)
        laps->later_ns += now->span_ns - laps->at_last.span_ns;
    if (laps->launches && (laps->launches - 1) % (1ULL << laps->thinnings) == 0)
        *VECTOR_ADD(&laps->kept) = difference(*now, &laps->at_last);
    laps->launches++;
    laps->at_last = *now;
    if (laps->kept.count < MOST_LAPS)
        return;
    laps->thinnings++;
    VECTOR_HALVE(&laps->kept);
}

DEFINE_ORDER(compare_laps, struct device_clock, UP(span_ns))

/* Of all laps but the first. */
static struct device_clock median_of(const struct laps *laps)
{
    struct device_clock sorted[MOST_LAPS];
    size_t count = laps->kept.count - 1;
    memcpy(sorted, laps->kept.items + 1, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_laps);
    return sorted[(count - 1) / 2];
}

/* A validation loop that runs now and then has short laps, which explain little of its time. */
static bool is_regular(const struct laps *laps)
{
    return median_of(laps).span_ns * (laps->launches - 2) >= laps->later_ns / 2;
}

static struct steps steps_of(const struct laps *laps, size_t sites)
{
    struct steps steps = {laps->launches, 1, sites, median_of(laps)};
    size_t slow = 0;
    while (laps->kept.items[slow].span_ns > steps.typical.span_ns + steps.typical.span_ns / 2)
        slow++;
    steps.warm_up = slow ? ((slow - 1) << laps->thinnings) + 1 : 1;
    return steps;
}

static int compare_counts(const void *a, const void *b)
{
    return COMPARE((*(const struct laps *const *)a)->launches,
                   (*(const struct laps *const *)b)->launches);
}

struct steps steps_find(lap_list *sites)
{
    VECTOR_KEEP(site, sites, (*site)->launches >= LEAST_STEPS);
    VECTOR_SORT(sites, compare_counts);
    struct steps irregular = {0};
    for (size_t first = 0, end = 0; first < sites->count; first++) {
        uint64_t least = sites->items[first]->launches;
        uint64_t most = least + GREATER(LEAST_LEEWAY, least / 100 * LEEWAY_PERCENT);
        while (end < sites->count && sites->items[end]->launches <= most)
            end++;
        if ((end - first) * 100 < sites->count * FAIR_PERCENT)
            continue;
        const struct laps *middle = sites->items[(first + end) / 2];
        if (is_regular(middle))
            return steps_of(middle, end - first);
        irregular = irregular.count ? irregular : steps_of(middle, end - first);
    }
    return irregular;
}
