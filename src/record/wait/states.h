/* Reads what a thread is doing now, and defines that state's stack and strings in the journal. */
#pragma once

#include "record/wait/watched.h"

/* Returns false if the thread has ended. A wait that ends while it is read counts as running. */
bool state_read(struct observer *observer, struct watched_process *process,
                struct watched_thread *thread, struct thread_state *state);

/* Updates all but the stack. Returns false if the thread has moved. */
bool state_describe_again(struct observer *observer, struct watched_process *process,
                          struct watched_thread *thread, struct thread_state *state);

/* Returns the number of a string in the journal. */
uint32_t state_text(struct observer *observer, const char *text);
