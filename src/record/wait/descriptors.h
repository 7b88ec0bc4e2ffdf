/* What the descriptors that a thread waits on lead to, and which watched processes have their other
 * ends. Only /proc is asked: a stat() of the file itself would hang with a file server that does.
 */
#pragma once

#include "record/wait/blocked_call.h"

struct awaited_descriptor {
    int number;
    bool is_output;
};

typedef VECTOR(struct awaited_descriptor) descriptor_list;

/* Explains the wait by the most telling of them. Returns false if they all lead only to the process
 * itself, as an event loop's wake-up channel does. */
bool descriptors_explain(const struct waiter *waiter, const descriptor_list *list,
                         struct wait_cause *cause);

/* The name is empty if the descriptor has been closed. */
void descriptor_read_name(int tid, int number, char *name, size_t capacity);
