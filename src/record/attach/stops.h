/* Stops threads with ptrace, for a moment each.
 *
 * A thread is traced only from the request until its stack has been read, so its signals and job
 * control do not pass through the recorder. A stop is never taken with wait(), which would take a
 * signal out of the kernel's hands: if the recorder dies, the kernel lets each thread go on, with
 * its signal. Only the thread that makes a request can use the stop. */
#pragma once

#include "base/vector.h"
#include "record/attach/sample.h"
#include "unwind/machine.h"

#define MOST_STOPS 256

struct stop {
    int pid;
    int tid;
    uint32_t image; /* of its process, at the request */
    uint64_t requested_ns;
    uint64_t expected_pc; /* or 0 */
    bool is_here;
    int signal; /* that the thread was about to take, or 0 */
    struct unwind_registers registers;
    VECTOR(struct sample) samples; /* that wait for its stack */
};

/* A zeroed one is empty. */
struct stops {
    VECTOR(struct stop) pending;
    int threads[MOST_STOPS]; /* for another thread: those of `pending` that lead no process */
    bool has_had_threads;
};

enum stop_state {
    STOP_COMING,
    STOP_HERE, /* with its registers */
    STOP_GONE,
};

/* These pointers last until a stop is requested or released. A request returns NULL, with errno
 * set, if it is refused. */
struct stop *stops_find(const struct stops *stops, int tid);
struct stop *stops_request(struct stops *stops, int pid, int tid);

/* `own_child` is a process that must not be waited for. */
enum stop_state stop_poll(struct stop *stop, int own_child);

/* For a stop that is here or gone. The last one takes its place. Returns it, with its samples,
 * which are to be freed. */
struct stop stops_release(struct stops *stops, struct stop *stop);

void stops_deinit(struct stops *stops);

/* An exec waits, with a lock held, until the tracer has buried the other threads. If the tracer is
 * waiting for that lock, another thread must call this. */
void stops_bury_dead(const struct stops *stops);

/* Returns 0, or the error that a request for this process would get. Does not stop it. */
int stops_probe(int pid);
