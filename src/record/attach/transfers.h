/* Finishes the reads and writes that a ptrace stop cuts short.
 *
 * A stop makes a partly done blocking write return a short count, which many programs take for
 * success. So the thread is sent to the "finishing code": a few instructions that transfer the
 * rest, add up the counts and jump back. They are put in the unused end of one of its code pages,
 * and need nothing more from the recorder, which may be killed at any time. */
#pragma once

#include "record/attach/space.h"
#include "record/attach/stops.h"

/* For a stop in state STOP_HERE. If the thread is in the finishing code, `stop` gets the pc and
 * stack pointer of the original call, so that its stack can be unwound. */
void transfers_finish(struct space *space, struct binaries *binaries, struct stop *stop);
