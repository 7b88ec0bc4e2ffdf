/* Keeps a sample from ending a wait. Every function here is signal-safe.
 *
 * A CPU timer's signal is normally raised on the way out of a system call. But io_uring_enter lets
 * the kernel raise it in the middle of its wait. And poll, select and the sleeps, which the kernel
 * restarts after a stop or an ignored signal, fail with EINTR if a sample's handler runs first. */
#pragma once

/* For a handler of the program's: an EINTR at this place is the program's own. */
void interruptions_note_handler(const void *context);

/* For a sample's handler: if the sample alone has ended a wait, the wait goes on afterwards. */
void interruptions_undo(void *context);
