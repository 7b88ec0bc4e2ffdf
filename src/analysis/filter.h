/* Which part of a recording a profile covers, and in how much detail. A zeroed filter lets
 * everything through. */
#pragma once

#include "analysis/memory/suppressions.h"

#include <stdbool.h>
#include <stdint.h>

typedef VECTOR(uint32_t) number_list;

struct filter {
    number_list pids;
    number_list ranks;
    VECTOR(const char *) threads; /* IDs in decimal, or names */
    uint64_t from_ns;             /* since the recording's start */
    uint64_t to_ns;               /* 0: to its end */
    suppression_list suppressions;
    bool without_ledger; /* skip the ledger, which is most of the work if the heap was recorded */
    bool keeps_interpreter; /* keep the C frames of Python's interpreter */
    bool names_lines;       /* each line of a function counts as a function of its own */
};

static inline void filter_deinit(struct filter *filter)
{
    VECTOR_FREE(&filter->pids);
    VECTOR_FREE(&filter->ranks);
    VECTOR_FREE(&filter->threads);
    suppressions_deinit(&filter->suppressions);
}

/* Whether it leaves out part of a process. */
static inline bool filter_splits_processes(const struct filter *filter)
{
    return filter->threads.count || filter->from_ns || filter->to_ns;
}

static inline bool filter_has_time(const struct filter *filter, uint64_t time_ns)
{
    return time_ns >= filter->from_ns && (!filter->to_ns || time_ns < filter->to_ns);
}

/* Whether the filter accepts an event that belongs to no known thread, such as paging. */
static inline bool filter_has_unowned(const struct filter *filter, uint64_t time_ns)
{
    return !filter->threads.count && filter_has_time(filter, time_ns);
}

static inline bool filter_picks_processes(const struct filter *filter)
{
    return filter->pids.count || filter->ranks.count;
}

/* An empty list allows any number. */
static inline bool filter_allows(const number_list *list, uint32_t number)
{
    VECTOR_EACH(wanted, list)
        if (*wanted == number)
            return true;
    return !list->count;
}
