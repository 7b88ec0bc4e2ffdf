/* The times at which one image waited for a stream or a context. They are a check on the device's
 * times: an activity must lie between its launch call and the end of the next such wait. */
#pragma once

#include "analysis/gpu/launches.h"

struct gpu_wait {
    uint64_t start_ns;
    uint64_t end_ns;
};

typedef VECTOR(struct gpu_wait) gpu_wait_list;

/* A zeroed one is empty. */
struct gpu_waits {
    VECTOR(gpu_wait_list) lists; /* the latest waits, for each stream and each context */
    struct map index;
};

void gpu_waits_deinit(struct gpu_waits *waits);

/* `end` is the end of a call that has waited. */
void gpu_waits_add(struct gpu_waits *waits, uint64_t start_ns, const struct event *end);

/* Whether the activity can have run when it claims to. `launch` may be all zeros. */
bool gpu_waits_allow(const struct gpu_waits *waits, const struct gpu_launch *launch,
                     const struct event *activity);
