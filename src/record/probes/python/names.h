/* The names that only Python's objects know. A fault while reading them costs just the name.
 * Signal-safe. */
#pragma once

#include "base/builder.h"
#include "record/agent/thread.h"
#include "runtimes/python/layout.h"

/* Completes python_code_describe() for the releases whose code has no qualified name. */
void python_names_add_class(const struct python_layout *layout, const void *frame,
                            struct builder *description);

/* Records the name of the calling thread's threading.Thread, if that has changed. `outermost` is
 * its outermost frame, or NULL. Unless `is_sample`, most calls do nothing, to save time. */
void python_names_check_thread(const struct python_layout *layout, const void *outermost,
                               struct agent_thread *thread, bool is_sample);
