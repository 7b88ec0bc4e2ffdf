/* The parts of the CUDA probe. */
#pragma once

#include "agent/probe.h"
#include "probes/cuda/cupti_library.h"

extern const struct agent_api *agent;

/* Journals each API call and launch as it happens, with its stack. */
CUptiResult calls_start(void);
void calls_stop(void);

/* Journals allocations, from the driver's calls at any depth. `function` is the outermost call. */
void memory_before(CUpti_CallbackId id, const CUpti_CallbackData *call);
void memory_after(CUpti_CallbackId id, const CUpti_CallbackData *call, const char *function);
void memory_context_ends(CUcontext context);

/* Journals what the device has finished, as CUPTI hands it over. */
CUptiResult activities_start(void);

/* Runs the thread that asks CUPTI to hand it over. */
bool flusher_start(void);
bool flusher_is_exiting(void);

/* Has that thread collect everything now, and waits for it up to a deadline. Signal-safe.
 * Does nothing in a forked child, where a flush would hang. */
void flusher_flush_all(void);
