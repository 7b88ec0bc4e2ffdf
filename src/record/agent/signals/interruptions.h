/* Keeps a sample from ending a wait. Every function here is signal-safe.
 *
 * A CPU timer's signal is normally raised on the way out of a system call. But io_uring_enter lets
 * the kernel raise it in the middle of its wait. And poll, select and the sleeps, which the kernel
 * restarts after a stop or an ignored signal, fail with EINTR if a sample's handler runs first. */
#pragma once

/* Call before a program's handler runs: an EINTR at this pc and sp is then not a sample's doing. */
void interruptions_note_handler(const void *context);

/* Call from the sample handler. If only the sample interrupted a wait, makes the wait resume. */
void interruptions_undo(void *context);
