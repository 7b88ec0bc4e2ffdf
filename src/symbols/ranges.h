/* Address ranges, sorted for look-up. They may nest. A zeroed set is empty. */
#pragma once

#include "base/vector.h"

#include <stdint.h>

struct range {
    uint64_t start;
    uint64_t end;
    uint64_t reach; /* the highest end of this range and all before it */
    size_t value;
};

typedef VECTOR(struct range) range_set;

void ranges_add(range_set *ranges, uint64_t start, uint64_t end, size_t value);
void ranges_sort(range_set *ranges);

/* Of the ranges that hold `address`, returns one that starts last; among those, the one with the
 * lowest value. NULL if there is none. */
const struct range *ranges_find(const range_set *ranges, uint64_t address);
