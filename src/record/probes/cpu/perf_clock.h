/* A perf event that signals the calling thread after each period of its user time. Every function
 * here is signal-safe.
 *
 * Kernel time is excluded: a signal raised in the kernel cuts reads short and can outlive an exec.
 * A mapping keeps the event alive, so that no descriptor stays open. The event stops after
 * PERF_CLOCK_SIGNALS signals, the last with si_code POLL_HUP, so that a thread which blocks the
 * signal with a raw system call cannot fill the signal queue. */
#pragma once

#include <stdint.h>

#define PERF_CLOCK_SIGNALS 256

/* Returns the mapping, or NULL with errno set. */
void *perf_clock_open(uint64_t period_ns);
void perf_clock_close(void *clock);
