/* Reads the calling thread's Python frames, without the GIL. Signal-safe. */
#pragma once

#include "record/agent/thread.h"
#include "runtimes/python/build.h"

void python_frames_start(const struct python_build *build);

/* NULL until an interpreter is being read. */
const struct python_layout *python_frames_layout(void);

/* This thread's innermost frame whose code `is_wanted`, or NULL. For use within memory_try(). */
const void *python_frames_find(bool (*is_wanted)(const struct python_layout *, const void *code));

/* The `capture` and `summarise` members of struct interpreter. */
size_t python_frames_capture(struct agent_thread *thread, bool interrupted);
uint64_t python_frames_summarise(struct agent_thread *thread);
