/* Tells whether a system call would have done more but for a stop, and how to ask for the rest. */
#pragma once

#include "attach/arch/arch.h"
#include "attach/space.h"

#include <sys/socket.h>
#include <sys/uio.h>

/* Of a longer list, this many are finished. */
#define REMAINDER_MOST_VECTORS 32

struct remainder {
    struct traced_call call;
    /* What the arguments point to, to be copied to `lists_at` in the thread's memory. */
    uintptr_t lists_at;
    size_t lists_size;
    struct remainder_lists {
        struct msghdr message;
        struct iovec vectors[REMAINDER_MOST_VECTORS];
    } lists;
};

/* Takes `call` as it has returned, and `lists_at`. If there is a rest, changes the call's arguments
 * to ask for that, and returns true. */
bool remainder_find(struct space *space, int pid, int tid, struct remainder *rest);
