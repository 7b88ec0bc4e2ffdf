/* Lets the unwinder read the calling process. Signal-safe; changes errno. */
#pragma once

#include "record/agent/thread.h"

/* Fills thread->frames with native frames, and returns how many. */
size_t own_walk(struct agent_thread *thread, const struct unwind_registers *registers,
                bool only_modules, enum truncation *truncation);
