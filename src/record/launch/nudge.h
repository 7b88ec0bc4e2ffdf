/* Starts the agent's perf clock in a thread that is never running at the kernel's tick.
 *
 * The agent opens that clock at a thread's first timer signal, and CPU timers fire only at the
 * tick. A loop that is paced by the wall clock can miss every tick. Nothing inside the program can
 * detect that without waking the thread, so the launcher looks for threads that run in short
 * bursts. It sends each one signal through a perf event, which fires only in user code. */
#pragma once

#include "base/map.h"
#include "record/attach/proc.h"

/* A zeroed one is ready. */
struct nudger {
    struct map nudged; /* IDs of the threads already dealt with */
    VECTOR(struct nudge {
        int event;
        int tid;
        uint64_t until_ns;
    })
    waiting;
};

/* Whether a perf event's signal is sent at once: only on x86-64 and aarch64, and not on real-time
 * kernels. A late signal could arrive after an exec, and kill the new program. */
bool nudger_is_safe(void);

void nudger_look(struct nudger *nudger, const id_vector *pids);
void nudger_deinit(struct nudger *nudger);
