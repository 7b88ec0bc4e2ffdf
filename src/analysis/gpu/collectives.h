/* NCCL's calls, known from its NVTX ranges, and which rank the others wait for.
 *
 * The ranks of a communicator make its calls in the same order. A collective's kernel spins until
 * the last rank has arrived, so the last one has the shortest kernel, and no clocks need to agree.
 */
#pragma once

#include "model/event.h"

/* The calls of one function at one stack. */
struct collective_row {
    uint32_t name; /* string */
    uint32_t stack;
    uint64_t calls;
    uint64_t bytes;
    uint64_t gpu_ns;
};

struct late_rank {
    uint32_t rank;
    uint32_t stack;      /* of the call at which the others waited longest */
    uint64_t longest_ns; /* of those waits */
    uint64_t count;      /* of the collectives to which it came last */
    uint64_t ns;         /* that each of the other ranks waited, on average */
};

/* How far one rank has come in one communicator. */
struct rank_progress {
    uint32_t rank;
    uint32_t stack; /* of its last collective, like `last_ns` */
    uint64_t group;
    uint64_t count;
    uint64_t last_ns;
};

/* A zeroed one is empty. */
struct collectives {
    VECTOR(struct collective_row) rows; /* after collectives_finish(): the longest first */
    VECTOR(struct late_rank) late;      /* likewise */
    uint64_t matched;                   /* collectives that were timed on several ranks */
    VECTOR(struct rank_progress) progress;
    struct map progress_index;
    struct map row_index;
    VECTOR(struct meeting) meetings;
    struct map meeting_index;
    /* Of one image. */
    VECTOR(struct collective_call) calls;
    VECTOR(uint32_t) last_calls; /* by thread: 1 + an index in `calls`, or 0 */
};

void collectives_deinit(struct collectives *collectives);

/* Takes the events of ranges. */
void collectives_observe(struct collectives *collectives, const struct recording *recording,
                         const struct event *event, bool selected);

/* Returns the number of the call that a launch works for; or 0. */
uint32_t collectives_meet_launch(const struct collectives *collectives,
                                 const struct recording *recording, const struct event *event);
void collectives_charge(struct collectives *collectives, uint32_t call, uint64_t ns);
void collectives_end_image(struct collectives *collectives, const struct image *image);
void collectives_finish(struct collectives *collectives);
