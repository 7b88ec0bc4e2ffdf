/* The address and the other end of a socket in a watched process. */
#pragma once

#include "record/wait/watched.h"

/* `path` is the descriptor's, under /proc. The kernel's tables are slow to read, so for a while
 * after each look-up, a new socket is returned as zeroed. */
struct known_socket sockets_find(struct observer *observer, int tid, const char *path,
                                 uint64_t inode);

void sockets_forget(struct observer *observer);
