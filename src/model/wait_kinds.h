/* The kinds of wait. The recorder tells them by the system call; the functions in the stack say
 * more, since one futex call serves locks, conditions and GPUs alike. */
#pragma once

#include "store/recording.h"

struct wait_kind {
    const char *name;   /* in JSON */
    const char *mark;   /* the last frame of its stacks */
    const char *share;  /* "40% asleep" */
    const char *single; /* "2 s on a lock" */
};

/* The states that are no waits have only a name. */
extern const struct wait_kind wait_kinds[STATE_KINDS];

/* `recorded` is what the system call says. */
enum state_kind wait_kind_of(struct recording *recording, uint32_t stack, enum state_kind recorded);

#define WAIT_KINDS_EACH(kind) for (enum state_kind kind = WAIT_LOCK; (kind) < STATE_KINDS; (kind)++)
