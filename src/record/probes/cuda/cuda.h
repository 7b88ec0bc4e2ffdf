/* The parts of the CUDA probe. */
#pragma once

#include "record/agent/probe.h"
#include "record/probes/cuda/cupti_library.h"

extern const struct agent_api *agent;

/* Finds the agent. Returns false if CUDA is not to be recorded. */
bool injection_join(void);

/* False if the environment variable turns something off. */
bool injection_allows(const char *variable);

/* Journals an event, with `text` as the string in `fields[text_field]`. */
void injection_record_text(enum record_kind kind, uint64_t *fields, size_t count, size_t text_field,
                           const char *text);

/* Journals each API call and launch as it happens, with its stack. */
CUptiResult calls_start(void);
void calls_stop(void);

/* Returns 1 + the ID of the stream to which a successful call of the driver gave work; or 0. */
uint32_t streams_of_call(CUpti_CallbackId id, const CUpti_CallbackData *call);
void streams_forget(void);

/* What a successful call of the driver has waited for: 1 + its ID; or 0. */
struct awaited {
    uint32_t stream;
    uint32_t context;
};

struct awaited streams_awaited(CUpti_CallbackId id, const CUpti_CallbackData *call);

/* Journals the context's device, the first time. Calls the driver. */
void devices_describe(CUcontext context);

/* Journals allocations, from the driver's calls at any depth. `function` is the outermost call. */
void memory_before(CUpti_CallbackId id, const CUpti_CallbackData *call);
void memory_after(CUpti_CallbackId id, const CUpti_CallbackData *call, const char *function);
void memory_context_ends(CUcontext context);

struct location {
    const char *kind;
    uint32_t device; /* from 1; 0 for the caller's, or none */
};

#if CUDA_VERSION >= 11020
/* Learns of pools from a successful call of the driver. */
void pools_after(CUpti_CallbackId id, const CUpti_CallbackData *call);
struct location pools_find(CUmemoryPool handle);
struct location pools_locate(const CUmemLocation *where, CUmemAllocationType type);
#endif

/* Chooses what CUPTI traces, and when. While paused, only allocations are journalled. */
void tracing_init(void);
CUptiResult tracing_start(void);
void tracing_stop(void);
void tracing_start_paging(void);
void tracing_set_paused(bool paused);
bool tracing_is_paused(void);
bool tracing_was_paused(uint64_t time_ns);

/* Behind a kernel that is still running, CUPTI keeps the records of all later work in the program's
 * memory, and a forced flush frees only a part of that. So tracing pauses while it holds much. */
void tracing_note_backlog(size_t bytes);

/* For a thread of the program's: when another turns tracing on again, no records come. */
void tracing_resume_after_backlog(void);

void activities_set_clock(void);
void activities_restore_clock(void);

/* Journals what the device has finished. Unless `is_final`, a record that still lacks its time is
 * left alone, and false returned. */
bool activities_write(struct agent_thread *thread, const CUpti_Activity *record, uint64_t now,
                      bool is_final);

/* Lends CUPTI its buffers, and passes their records on. */
CUptiResult buffers_start(void);
void buffers_stop(void);

/* Returns how many bytes CUPTI is holding; or 0 while it goes on giving the oldest back. */
size_t buffers_peek(void);

/* Runs the thread that asks CUPTI to hand them back. */
bool flusher_start(void);
bool flusher_stop(void);       /* after a last flush; false if it does not end */
bool flusher_is_running(void); /* in this process */
bool flusher_is_exiting(void);

/* Has that thread collect everything now, and waits for it up to a deadline. Signal-safe.
 * Does nothing in a forked child, where a flush would hang. */
void flusher_flush_all(void);
