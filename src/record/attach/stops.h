/* Stops threads briefly with ptrace.
 *
 * A thread is traced only from the request until its stack has been read, so its signals and job
 * control do not pass through the recorder. A stop is never consumed with wait(), which would take
 * the thread's signal away from the kernel. So if the recorder dies, each thread resumes and still
 * gets its signal. Only the thread that requested a stop can use it. */
#pragma once

#include "base/vector.h"
#include "record/attach/sample.h"
#include "unwind/machine.h"

#define MOST_STOPS 256

struct stop {
    int pid;
    int tid;
    uint32_t image; /* the target's `image` when the stop was requested */
    uint64_t requested_ns;
    uint64_t expected_pc; /* where the perf event saw the thread; or 0 */
    bool is_here;
    int signal; /* that the thread was about to take, or 0 */
    struct unwind_registers registers;
    VECTOR(struct sample) samples; /* waiting for the thread's stack */
};

/* A zeroed one is empty. */
struct stops {
    VECTOR(struct stop) pending;
    int threads[MOST_STOPS]; /* for stops_reap_dead(): the non-main threads in `pending` */
    bool has_had_non_main;
};

enum stop_state {
    STOP_COMING,
    STOP_HERE, /* with its registers */
    STOP_GONE,
};

/* The pointers are valid until a stop is requested or released. A refused request returns NULL,
 * with errno set. */
struct stop *stops_find(const struct stops *stops, int tid);
struct stop *stops_request(struct stops *stops, int pid, int tid);

/* `own_child` is a process that must not be reaped here. */
enum stop_state stop_poll(struct stop *stop, int own_child);

/* Detaches and removes a stop in state STOP_HERE or STOP_GONE; the last pending stop takes its
 * slot. Returns a copy, whose samples the caller must free. */
struct stop stops_release(struct stops *stops, struct stop *stop);

void stops_deinit(struct stops *stops);

/* An exec waits, holding a kernel lock, until the tracer has reaped the process's other threads. If
 * the tracer is blocked on that lock, another thread must call this to end the deadlock. */
void stops_reap_dead(const struct stops *stops);

/* Returns 0, or the error that a request for this process would get. Does not stop it. */
int stops_probe(int pid);
