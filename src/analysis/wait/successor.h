/* Which thread a waiting thread is waiting for. */
#pragma once

#include "analysis/wait/log.h"

enum relation {
    RELATION_NONE,
    RELATION_HOLDER, /* of the lock or the GIL; or the thread that is being joined */
    RELATION_CHILD,
    RELATION_PEER,  /* at the other end of a pipe or a socket */
    RELATION_GUESS, /* nothing names it, but it was at work meanwhile */
};

struct successor {
    const struct life *life; /* NULL if there is none */
    enum relation relation;
    uint64_t until_ns; /* when to ask again */
};

/* The lives by process and by parent. To initialise, zero it and set `log`, which must be whole. */
struct kinship {
    const struct wait_log *log;
    VECTOR(struct household) households;
    struct map index;
};

void kinship_deinit(struct kinship *kinship);

/* `span` is the waiter's, and covers `time_ns`. */
struct successor successor_find(struct kinship *kinship, const struct life *waiter,
                                const struct wait_span *span, uint64_t time_ns);
