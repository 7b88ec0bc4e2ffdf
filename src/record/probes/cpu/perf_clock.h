/* A perf event that signals the calling thread after each period of its user time.
 * Every function here is signal-safe.
 *
 * Time in the kernel is left out: a signal raised there cuts reads short and can outlive an exec.
 * The event is held by a mapping, so that no descriptor stays open. It stops after a bounded
 * number of signals, the last with POLL_HUP, so that a thread which blocks them by a raw system
 * call cannot fill the signal queue. */
#pragma once

#include <stdint.h>

#define PERF_CLOCK_SIGNALS 256

/* Returns the mapping, or NULL with errno set. */
void *perf_clock_open(uint64_t period_ns);
void perf_clock_close(void *clock);
