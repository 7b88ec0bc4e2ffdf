/* The steps of a program's loop, and what a device does during a typical one.
 *
 * Each launch site times its laps, from one of its launches to the next. Within a step, one site
 * may launch once and another once for each layer, while a third launches only at every tenth step.
 * The step is the longest lap that a fair share of the sites have. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

/* Why a device stood idle. Each moment has one reason. */
enum step_gap {
    GAP_AFTER_WAIT, /* the host had waited for the device, and so had queued nothing more */
    GAP_HOST_WORK,
    GAP_LAUNCHING,
    GAP_QUEUED, /* the next work was queued already, and the device took a while to start it */
    STEP_GAPS,
};

/* A device's running totals, or their change over a lap. */
struct device_clock {
    uint64_t span_ns;
    uint64_t busy_ns;
    uint64_t kernel_ns;
    uint64_t gap_ns[STEP_GAPS];
};

/* A zeroed one is empty. */
struct laps {
    uint64_t launches;
    struct device_clock at_last;
    VECTOR(struct device_clock) kept; /* one lap in 2^thinnings, from the first on */
    unsigned thinnings;
    uint64_t later_ns; /* of all laps but the first */
};

struct steps {
    uint64_t count; /* with the warm-up; 0 if no loop was found */
    uint64_t warm_up;
    size_t sites;                /* how many launch in each step */
    struct device_clock typical; /* the step of median length */
};

void laps_add_launch(struct laps *laps, const struct device_clock *now);

typedef VECTOR(const struct laps *) lap_list;

/* `sites` are those that launch throughout the loop. Changes their order. */
struct steps steps_find(lap_list *sites);
