/* Finishes the transfers that a ptrace stop cuts short.
 *
 * A blocking write that has done a part returns its count when the thread is stopped, and many
 * programs take that for the whole. So the thread is sent to a few instructions that transfer the
 * rest, add up the counts and go back. They are put in the unused end of a page of its code, and
 * need nothing more from the recorder, which may be killed at any moment. */
#pragma once

#include "record/attach/space.h"
#include "record/attach/stops.h"

/* For a stop that is here. If the thread is within those instructions, the stop's registers become
 * those of the call that they finish. */
void transfers_finish(struct space *space, struct binaries *binaries, struct stop *stop);
