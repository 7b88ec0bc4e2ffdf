/* Decides whether a ptrace stop cut a system call short, and builds the call for the remainder. */
#pragma once

#include "record/attach/arch/arch.h"
#include "record/attach/space.h"

#include <sys/socket.h>
#include <sys/uio.h>

#define REMAINDER_MOST_VECTORS 1024 /* the kernel's own limit */

struct remainder {
    struct traced_call call;
    /* If lists_size is not 0, that much of `lists` must be copied into the thread, and
     * *lists_argument must point into the copy. */
    size_t lists_size;
    unsigned long *lists_argument;
    struct remainder_lists {
        struct msghdr message;
        struct iovec vectors[REMAINDER_MOST_VECTORS];
    } lists;
};

/* `rest->call` is the call as it returned. If it was cut short, changes its arguments to transfer
 * the remainder, and returns true. */
bool remainder_find(struct space *space, int pid, int tid, struct remainder *rest);

/* Sets the pointers for a copy of `lists` at `lists_at` in the thread's memory. */
void remainder_place(struct remainder *rest, uintptr_t lists_at);
