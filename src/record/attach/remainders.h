/* Tells whether a system call would have done more but for a stop, and how to ask for the rest. */
#pragma once

#include "record/attach/arch/arch.h"
#include "record/attach/space.h"

#include <sys/socket.h>
#include <sys/uio.h>

#define REMAINDER_MOST_VECTORS 1024 /* the kernel's own limit */

struct remainder {
    struct traced_call call;
    /* What an argument is to point to, if the size is above 0. */
    size_t lists_size;
    unsigned long *lists_argument;
    struct remainder_lists {
        struct msghdr message;
        struct iovec vectors[REMAINDER_MOST_VECTORS];
    } lists;
};

/* Takes `call` as it has returned. If there is a rest, changes the call's arguments to ask for
 * that, and returns true. */
bool remainder_find(struct space *space, int pid, int tid, struct remainder *rest);

/* Says where in the thread's memory the lists will be copied to. */
void remainder_place(struct remainder *rest, uintptr_t lists_at);
