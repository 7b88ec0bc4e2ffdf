/* Spreads the slices of one track over lanes, so that within a lane any two are apart or nested.
 * Slices may come in any order. A zeroed one is empty. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct stretch {
    uint64_t start;
    uint64_t end;
};

/* The times that are taken, in order. */
typedef VECTOR(struct stretch) lane;
typedef VECTOR(lane) lane_list;

void lanes_deinit(lane_list *lanes);

/* Returns the first lane in which the slice meets no other, or only covers some if it `may_hold`.
 * The last of some hundreds takes all that is left. */
size_t lanes_place(lane_list *lanes, struct stretch slice, bool may_hold);
