#include "record/probes/opencl/timing.h"

#include "record/probes/opencl/lifetime.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A thorough collection skips up to this many unfinished commands in each queue. */
#define MOST_SKIPPED 8

struct pending {
    struct pending *later;
    cl_event event;       /* NULL after timing_give_up() */
    uint64_t correlation; /* 0 once it is recorded */
    uint64_t enqueued_ns;
    uint64_t bytes;
    enum activity_kind kind;
};

enum collect_mode {
    COLLECT_QUICK,
    COLLECT_THOROUGH,
    COLLECT_ALL, /* also releases unfinished commands, untimed */
    /* Releases no events: that could run the program's destructor callbacks after its language
     * runtime has shut down. */
    COLLECT_AT_EXIT,
};

/* A lane lists one queue's pending commands, oldest first. Lanes are reused, and never freed. */
struct lane {
    struct lane *next;
    const struct route *route;
    cl_command_queue queue;
    uint32_t device;
    struct pending *first;
    struct pending **end;
};

/* The lock is never held during a call into a driver. Any thread adds at a lane's end, but only
 * the one that is collecting removes. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct lane *lanes;
static uint32_t pending_count;
static bool collecting;
static bool expects_destructor;

static void forked(void)
{
    pthread_mutex_init(&lock, NULL);
    lanes = NULL;
    pending_count = 0;
    collecting = false;
}

void timing_start(void)
{
    pthread_atfork(NULL, NULL, forked);
}

static void collect(enum collect_mode mode);

/* Registered after the driver's own handlers, so that it runs before them. */
static void collect_at_exit(void)
{
    collect(COLLECT_AT_EXIT);
}

static struct lane *lane_for(const struct call *call)
{
    struct lane *idle = NULL;
    for (struct lane *lane = lanes; lane; lane = lane->next) {
        if (lane->first && lane->queue == call->command.queue)
            return lane;
        idle = lane->first ? idle : lane;
    }
    if (!idle && (idle = calloc(1, sizeof *idle))) {
        if (!lanes)
            atexit(collect_at_exit);
        idle->end = &idle->first;
        idle->next = lanes;
        lanes = idle;
    }
    if (idle) {
        idle->route = call->route;
        idle->queue = call->command.queue;
        idle->device = call->device;
    }
    return idle;
}

void timing_watch(const struct call *call, cl_event event, uint64_t bytes)
{
    if (call->command.event)
        call->next->clRetainEvent(event);
    struct pending *pending = malloc(sizeof *pending);
    pthread_mutex_lock(&lock);
    struct lane *lane = pending ? lane_for(call) : NULL;
    if (lane) {
        *pending = (struct pending){
            .event = event,
            .correlation = call->command.correlation,
            .enqueued_ns = call->command.start_ns,
            .bytes = bytes,
            .kind = call->command.work.kind,
        };
        *lane->end = pending;
        lane->end = &pending->later;
        __atomic_add_fetch(&pending_count, 1, __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&lock);
    if (!lane) {
        if (call->thread)
            agent->count_loss(call->thread, 1);
        free(pending);
        call->next->clReleaseEvent(event);
    }
}

static cl_ulong stamp(const struct lane *lane, cl_event event, cl_profiling_info which)
{
    cl_ulong ns = 0;
    lane->route->next.clGetEventProfilingInfo(event, which, sizeof ns, &ns, NULL);
    return ns;
}

/* Converts device time to host time by equating the QUEUED timestamp with the enqueue call. */
static void record(const struct lane *lane, const struct pending *pending, cl_ulong end)
{
    cl_ulong queued = stamp(lane, pending->event, CL_PROFILING_COMMAND_QUEUED);
    cl_ulong start = stamp(lane, pending->event, CL_PROFILING_COMMAND_START);
    uint64_t start_ns = pending->enqueued_ns + (queued && start > queued ? start - queued : 0);
    uint64_t now = agent->now();
    uint64_t fields[ACTIVITY_FIELDS] = {
        [ACTIVITY_DOMAIN] = DOMAIN_OPENCL,
        [ACTIVITY_KIND] = pending->kind,
        [ACTIVITY_CORRELATION] = pending->correlation,
        [ACTIVITY_AGE] = zigzag_encode((int64_t)(now - start_ns)),
        [ACTIVITY_DURATION] = end && end >= start ? GREATER(end - start, 1) : 0,
        [ACTIVITY_DEVICE] = lane->device,
        [ACTIVITY_QUEUE] = (uintptr_t)lane->queue,
        [ACTIVITY_BYTES] = pending->bytes,
    };
    struct agent_thread *thread = agent->enter();
    if (thread) {
        agent->event(thread, RECORD_ACTIVITY, now, fields, ACTIVITY_FIELDS);
        agent->leave(thread);
    }
}

/* Records the command if it is complete. Returns whether it can be removed from its lane. */
static bool finish(const struct lane *lane, struct pending *pending, enum collect_mode mode)
{
    const cl_icd_dispatch *next = &lane->route->next;
    cl_event event = pending->event;
    if (!event || event == call_thread.callback_event)
        return !event;
    /* Only a complete command has an end, which saves asking the driver for most commands' state.
     */
    cl_ulong end = stamp(lane, event, CL_PROFILING_COMMAND_END);
    cl_int state = end ? CL_COMPLETE : CL_INVALID_EVENT;
    if (!end)
        next->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    if (state == CL_COMPLETE && pending->correlation) {
        record(lane, pending, end ? end : stamp(lane, event, CL_PROFILING_COMMAND_END));
        pending->correlation = 0;
    }
    if (mode == COLLECT_AT_EXIT || (state > CL_COMPLETE && mode != COLLECT_ALL))
        return false;
    next->clReleaseEvent(event);
    return true;
}

/* Drops and retakes the lock. */
static void collect_lane(struct lane *lane, enum collect_mode mode)
{
    unsigned skips_left = mode == COLLECT_QUICK ? 0 : MOST_SKIPPED;
    for (struct pending **link = &lane->first, *pending; (pending = *link);) {
        struct pending copy = *pending;
        bool is_layer = lane->route->is_layer;
        pthread_mutex_unlock(&lock);
        call_thread.layer_depth += is_layer;
        bool done = finish(lane, &copy, mode);
        call_thread.layer_depth -= is_layer;
        pthread_mutex_lock(&lock);
        pending->correlation = copy.correlation;
        if (!done && copy.correlation && !skips_left--)
            return;
        if (!done) {
            link = &pending->later;
            continue;
        }
        *link = pending->later;
        if (!*link)
            lane->end = link;
        free(pending);
        __atomic_sub_fetch(&pending_count, 1, __ATOMIC_RELAXED);
    }
}

static void collect(enum collect_mode mode)
{
    if (!__atomic_load_n(&pending_count, __ATOMIC_RELAXED) || call_thread.callback_depth > 1 ||
        __atomic_exchange_n(&collecting, true, __ATOMIC_ACQUIRE))
        return;
    pthread_mutex_lock(&lock);
    for (struct lane *lane = lanes; lane; lane = lane->next)
        collect_lane(lane, mode);
    pthread_mutex_unlock(&lock);
    __atomic_store_n(&collecting, false, __ATOMIC_RELEASE);
}

void timing_collect(bool thorough)
{
    collect(thorough ? COLLECT_THOROUGH : COLLECT_QUICK);
}

void timing_expect_destructor(void)
{
    __atomic_store_n(&expects_destructor, true, __ATOMIC_RELAXED);
}

void timing_let_go(void)
{
    collect(__atomic_load_n(&expects_destructor, __ATOMIC_RELAXED) ? COLLECT_ALL
                                                                   : COLLECT_THOROUGH);
}

void timing_collect_if_due(uint64_t now_ns)
{
    static uint32_t last_ms;
    uint32_t now_ms = (uint32_t)(now_ns / NS_PER_MS);
    if (__atomic_exchange_n(&last_ms, now_ms, __ATOMIC_RELAXED) != now_ms)
        timing_collect(false);
}

/* Returns whether the probe had a reference to the event. */
static bool look_up(cl_event event, bool give_up)
{
    struct pending *found = NULL;
    pthread_mutex_lock(&lock);
    for (struct lane *lane = lanes; lane && !found; lane = lane->next)
        for (found = lane->first; found && found->event != event;)
            found = found->later;
    if (found && give_up)
        found->event = NULL;
    pthread_mutex_unlock(&lock);
    return found;
}

void timing_give_up(cl_event event)
{
    look_up(event, true);
}

void timing_settle_count(cl_uint what)
{
    if (what == CL_EVENT_REFERENCE_COUNT || what == CL_QUEUE_REFERENCE_COUNT ||
        what == CL_CONTEXT_REFERENCE_COUNT || what == CL_MEM_REFERENCE_COUNT)
        timing_collect(true);
}

void timing_event_answered(struct call *call, cl_event event, cl_uint what, void *value)
{
    lifetime_fetched(call, what, value);
    if (call->status || !value ||
        (what != CL_EVENT_REFERENCE_COUNT && what != CL_EVENT_COMMAND_EXECUTION_STATUS))
        return;
    cl_int number;
    memcpy(&number, value, sizeof number);
    if (what == CL_EVENT_COMMAND_EXECUTION_STATUS && number <= CL_COMPLETE)
        timing_collect(false);
    if (what == CL_EVENT_REFERENCE_COUNT && look_up(event, false)) {
        number--;
        memcpy(value, &number, sizeof number);
    }
}

struct callback {
    event_callback *function;
    void *data;
};

static void run_callback(cl_event event, cl_int state, void *context)
{
    struct callback callback = *(struct callback *)context;
    free(context);
    cl_event outer = call_thread.callback_event;
    call_thread.callback_event = event;
    call_thread.callback_depth++;
    callback.function(event, state, callback.data);
    call_thread.callback_event = outer;
    call_thread.callback_depth--;
}

void timing_wrap_callback(cl_event event, event_callback **callback, void **data)
{
    struct callback *wrapped = *callback ? malloc(sizeof *wrapped) : NULL;
    lifetime_lend(event);
    if (!wrapped)
        return;
    *wrapped = (struct callback){*callback, *data};
    *callback = run_callback;
    *data = wrapped;
}

void timing_drop_failed_callback(const struct call *call, event_callback *callback, void *data)
{
    if (call->status && callback == run_callback)
        free(data);
}
