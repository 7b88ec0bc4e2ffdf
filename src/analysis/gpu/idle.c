/* Activities are reported out of order, so they are buffered. When the buffer is full, it is sorted
 * and its earlier half is searched for gaps. */
#include "analysis/gpu/idle.h"

#define WINDOW 32768
#define SHORT_ACTIVITY_NS 50000
#define SLOW_LAUNCH_NS 500000 /* an interpreter can take this long for each launch */
#define LONGEST_LAUNCH_GAP_NS 600000

void gpu_idle_deinit(struct gpu_idle *idle)
{
    gpu_idle_end_image(idle);
    VECTOR_FREE(&idle->sites);
    VECTOR_FREE(&idle->host_work);
    map_deinit(&idle->site_index);
    map_deinit(&idle->host_work_index);
}

static void blame(struct gpu_idle *idle, const struct busy_time *next, uint64_t gap_ns)
{
    bool worked = next->host_ns >= (next->ns < SHORT_ACTIVITY_NS ? SLOW_LAUNCH_NS : HOST_WORK_NS);
    enum idle_cause cause = worked ? IDLE_HOST_WORK : IDLE_LAUNCHING;
    if (cause == IDLE_LAUNCHING && (gap_ns > LONGEST_LAUNCH_GAP_NS || gap_ns < next->ns / 2))
        return;
    struct idle_site *site = VECTOR_ENTRY(&idle->sites, &idle->site_index, next->stack, next->api,
                                          (struct idle_site){0});
    site->stack = next->stack;
    site->api = next->api;
    site->by_cause[cause].gaps++;
    site->by_cause[cause].ns += cause == IDLE_HOST_WORK ? LESSER(gap_ns, next->host_ns) : gap_ns;
    site->by_cause[cause].busy_ns += next->ns;
}

DEFINE_ORDER(compare_starts, struct busy_time, UP(start_ns))

static void judge(struct gpu_idle *idle, struct device_activity *device, size_t count)
{
    VECTOR_SORT(&device->pending, compare_starts);
    struct busy_time *times = device->pending.items;
    for (const struct busy_time *time = times; time < times + count; time++) {
        /* What the device did before its first activity, or in a pause, is not known. */
        uint64_t before_ns = device->busy_until_ns > time->resumed_ns
                                 ? device->busy_until_ns
                                 : GREATER(time->start_ns, device->busy_until_ns);
        if (time->start_ns > before_ns && time->stack)
            blame(idle, time, time->start_ns - before_ns);
        device->busy_until_ns = GREATER(before_ns, time->start_ns + time->ns);
        idle->span_ns += device->busy_until_ns - before_ns;
    }
    device->pending.count -= count;
    memmove(times, times + count, device->pending.count * sizeof *times);
}

void gpu_idle_add_activity(struct gpu_idle *idle, const struct activity_event *activity,
                           const struct gpu_launch *launch)
{
    struct device_activity *device =
        VECTOR_ENTRY(&idle->devices, &idle->device_index, activity->runtime, activity->device,
                     (struct device_activity){0});
    /* Blame only a launch's first activity: the host does not cause the gaps within a graph. */
    *VECTOR_ADD(&device->pending) = (struct busy_time){activity_start(activity),
                                                       activity->ns,
                                                       launch->host_ns,
                                                       launch->resumed_ns,
                                                       launch->reported ? 0 : launch->stack,
                                                       launch->api};
    if (device->pending.count == WINDOW)
        judge(idle, device, WINDOW / 2);
}

void gpu_idle_add_host_work(struct gpu_idle *idle, const struct host_work *work)
{
    struct host_work key = {work->launch_stack, work->stack};
    VECTOR_ENTRY(&idle->host_work, &idle->host_work_index, key.launch_stack, key.stack, key)->ns +=
        work->ns;
}

void gpu_idle_end_image(struct gpu_idle *idle)
{
    VECTOR_EACH(device, &idle->devices) {
        judge(idle, device, device->pending.count);
        VECTOR_FREE(&device->pending);
    }
    VECTOR_FREE(&idle->devices);
    map_deinit(&idle->device_index);
}
