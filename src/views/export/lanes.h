/* Assigns the slices of one track to lanes, so that any two in a lane are disjoint or nested.
 * Slices may come in any order. A zeroed lane_list is empty. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct stretch {
    uint64_t start;
    uint64_t end;
};

/* The occupied time intervals, in order. */
typedef VECTOR(struct stretch) lane;
typedef VECTOR(lane) lane_list;

void lanes_deinit(lane_list *lanes);

/* Returns the first lane in which the slice overlaps no other; with `may_hold`, it may enclose
 * others. The last possible lane (see MOST_LANES) takes every slice that fits nowhere else. */
size_t lanes_place(lane_list *lanes, struct stretch slice, bool may_hold);
