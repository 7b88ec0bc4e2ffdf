/* Starts the perf clock of a thread that never runs at the kernel's tick.
 *
 * The agent opens that clock at a thread's first timer signal, and CPU timers fire only at the
 * tick. A loop that is paced by the wall clock can miss every one. Nothing inside the program can
 * see that without waking the thread, so the launcher looks for threads that run in short bursts.
 * It gives each one signal from a perf event, which comes only while the thread runs its own code.
 */
#pragma once

#include "base/map.h"
#include "record/attach/proc.h"

/* A zeroed one is ready. */
struct nudger {
    struct map nudged; /* threads */
    VECTOR(struct nudge {
        int event;
        int tid;
        uint64_t until_ns;
    })
    waiting;
};

/* An event's signal must come at once, or it could kill what the thread has since become by exec.
 * Other CPUs, and real-time kernels, send it later. */
bool nudger_is_safe(void);

void nudger_look(struct nudger *nudger, const id_vector *pids);
void nudger_deinit(struct nudger *nudger);
