/* Activities are reported out of order, so they are buffered. When the buffer is full, it is sorted
 * and its earlier half is searched for gaps. */
#include "analysis/gpu/idle.h"

#define WINDOW 32768
#define SHORT_ACTIVITY_NS 50000
#define SLOW_LAUNCH_NS 500000 /* an interpreter can take this long for each launch */
#define LONGEST_LAUNCH_GAP_NS 600000
#define LEAST_REPEATS 8
#define MOST_HOST_GAPS 8192

struct busy_time {
    uint64_t start_ns;
    uint64_t ns;
    uint64_t host_ns;
    uint64_t resumed_ns;
    uint64_t called_ns;
    uint64_t waited_ns;
    uint32_t stall; /* of that wait: 1 + its index, or 0 */
    uint32_t thread;
    uint32_t stack;
    uint32_t api;
    enum span_domain runtime;
    bool is_kernel;
};

/* One site's launches on one device of one image. */
struct site_launches {
    struct idle_site site;                   /* with the gaps before all launches but the first */
    struct idle_total at_first[IDLE_CAUSES]; /* which may have to load or compile its kernel */
    uint64_t count;
    uint64_t second_ns;
    uint64_t last_ns;
    struct device_clock at_second;
    struct laps laps;
    bool follows_pause; /* so it may have launched before, unseen */
};

struct device_activity {
    VECTOR(struct busy_time) pending;
    uint64_t busy_until_ns;
    struct device_clock clock;
    /* Without its last wait, the host would have been this far ahead. So this much of the idle time
     * that follows is the fault of that wait. */
    uint64_t lost_lead_ns;
    uint32_t stall;
    VECTOR(struct site_launches) sites;
    struct map site_index;
};

void gpu_idle_deinit(struct gpu_idle *idle)
{
    gpu_idle_end_image(idle);
    VECTOR_FREE(&idle->sites);
    VECTOR_FREE(&idle->host_work);
    VECTOR_FREE(&idle->host_gaps);
    VECTOR_FREE(&idle->stalls);
    map_deinit(&idle->stall_index);
    map_deinit(&idle->site_index);
    map_deinit(&idle->host_work_index);
}

void idle_total_add(struct idle_total *sum, const struct idle_total *part)
{
    sum->gaps += part->gaps;
    sum->ns += part->ns;
    sum->busy_ns += part->busy_ns;
    if (part->longest_ns > sum->longest_ns) {
        sum->longest_ns = part->longest_ns;
        sum->longest_end_ns = part->longest_end_ns;
    }
}

static bool follows_host_work(const struct busy_time *next)
{
    return next->host_ns >= (next->ns < SHORT_ACTIVITY_NS ? SLOW_LAUNCH_NS : HOST_WORK_NS);
}

static void blame(struct idle_total by_cause[IDLE_CAUSES], const struct busy_time *next,
                  uint64_t gap_ns)
{
    bool worked = follows_host_work(next);
    if (!gap_ns || (!worked && (gap_ns > LONGEST_LAUNCH_GAP_NS || gap_ns < next->ns / 2)))
        return;
    uint64_t ns = worked ? LESSER(gap_ns, next->host_ns) : gap_ns;
    idle_total_add(&by_cause[worked ? IDLE_HOST_WORK : IDLE_LAUNCHING],
                   &(struct idle_total){1, ns, next->ns, gap_ns, next->start_ns});
}

static void count_launch(struct device_activity *device, const struct busy_time *time,
                         uint64_t gap_ns)
{
    struct site_launches *launches = VECTOR_ENTRY(
        &device->sites, &device->site_index, time->stack, time->api,
        (struct site_launches){{time->stack, time->api, time->runtime, !time->is_kernel},
                               .follows_pause = time->resumed_ns});
    blame(launches->count ? launches->site.by_cause : launches->at_first, time, gap_ns);
    launches->last_ns = time->start_ns;
    laps_add_launch(&launches->laps, &device->clock);
    if (++launches->count == 2) {
        launches->second_ns = time->start_ns - gap_ns;
        launches->at_second = device->clock;
    }
}

/* A gap below the quantum is kept in proportion to its length, and then stands for a quantum. */
static bool survives(struct gpu_idle *idle, struct host_gap *gap)
{
    double ns = (double)(gap->end_ns - gap->start_ns) * gap->times;
    if (ns >= (double)idle->gap_quantum_ns)
        return true;
    idle->gap_credit_ns += (uint64_t)ns;
    if (idle->gap_credit_ns < idle->gap_quantum_ns)
        return false;
    idle->gap_credit_ns -= idle->gap_quantum_ns;
    gap->times *= (double)idle->gap_quantum_ns / ns;
    return true;
}

static void keep_gap(struct gpu_idle *idle, const struct busy_time *next, uint64_t gap_ns)
{
    uint64_t ns = LESSER(gap_ns, next->host_ns);
    struct host_gap gap = {next->start_ns - ns, next->start_ns, next->thread,
                           next->stack,         next->api,      .times = 1};
    if (ns && follows_host_work(next) && survives(idle, &gap))
        *VECTOR_ADD(&idle->host_gaps) = gap;
    if (idle->host_gaps.count < MOST_HOST_GAPS || idle->gap_quantum_ns > UINT64_MAX / 4)
        return;
    idle->gap_quantum_ns = 2 * GREATER(idle->gap_quantum_ns, HOST_WORK_NS);
    VECTOR_KEEP(kept, &idle->host_gaps, survives(idle, kept));
}

static void explain_gap(struct gpu_idle *idle, struct device_activity *device,
                        const struct busy_time *next, uint64_t gap_ns)
{
    uint64_t *gaps = device->clock.gap_ns;
    if (next->stall) {
        device->stall = next->stall;
        device->lost_lead_ns = next->waited_ns;
    }
    if (!next->stack || next->called_ns + gap_ns < next->start_ns) {
        gaps[GAP_QUEUED] += gap_ns;
        return;
    }
    uint64_t lost_ns = LESSER(gap_ns, device->lost_lead_ns);
    device->lost_lead_ns -= lost_ns;
    if (lost_ns)
        idle->stalls.items[device->stall - 1].idle_ns += lost_ns;
    gaps[GAP_AFTER_WAIT] += lost_ns;
    gaps[follows_host_work(next) || gap_ns > LONGEST_LAUNCH_GAP_NS ? GAP_HOST_WORK
                                                                   : GAP_LAUNCHING] +=
        gap_ns - lost_ns;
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
        uint64_t gap_ns = time->start_ns - LESSER(before_ns, time->start_ns);
        if (time->stack) {
            count_launch(device, time, gap_ns);
            keep_gap(idle, time, gap_ns);
        }
        explain_gap(idle, device, time, gap_ns);
        device->busy_until_ns = GREATER(before_ns, time->start_ns + time->ns);
        device->clock.span_ns += device->busy_until_ns - before_ns;
        device->clock.busy_ns += device->busy_until_ns - before_ns - gap_ns;
        device->clock.kernel_ns += time->is_kernel ? time->ns : 0;
    }
    device->pending.count -= count;
    memmove(times, times + count, device->pending.count * sizeof *times);
}

/* Returns 1 + the stall's index, or 0. */
static uint32_t count_stall(struct gpu_idle *idle, struct host_wait wait)
{
    if (!wait.ns)
        return 0;
    struct stall *stall = VECTOR_ENTRY(&idle->stalls, &idle->stall_index, wait.stack, wait.api,
                                       (struct stall){{wait.stack, wait.api}});
    stall->wait.ns += wait.ns;
    stall->count++;
    return (uint32_t)(stall - idle->stalls.items) + 1;
}

const struct stall *gpu_idle_usual_stall(const struct gpu_idle *idle)
{
    const struct stall *worst = NULL;
    VECTOR_EACH(stall, &idle->stalls)
        if (idle->steps.count && stall->count * 2 >= idle->steps.count &&
            (!worst || stall->wait.ns > worst->wait.ns))
            worst = stall;
    return worst;
}

void gpu_idle_add_activity(struct gpu_idle *idle, const struct activity_event *activity,
                           const struct gpu_launch *launch)
{
    struct device_activity *device =
        VECTOR_ENTRY(&idle->devices, &idle->device_index, activity->runtime, activity->device,
                     (struct device_activity){0});
    /* Blame only a launch's first activity: the host does not cause the gaps within a graph. */
    *VECTOR_ADD(&device->pending) = (struct busy_time){
        .start_ns = activity_start(activity),
        .ns = activity->ns,
        .host_ns = launch->host_ns,
        .resumed_ns = launch->resumed_ns,
        .called_ns = launch->called_ns,
        .waited_ns = launch->wait.ns,
        .stall = launch->reported ? 0 : count_stall(idle, launch->wait),
        .thread = launch->thread,
        .stack = launch->reported ? 0 : launch->stack,
        .api = launch->api,
        .runtime = activity->runtime,
        .is_kernel = activity->kind == ACTIVITY_KERNEL,
    };
    if (device->pending.count == WINDOW)
        judge(idle, device, WINDOW / 2);
}

bool gpu_idle_meet_launch(struct gpu_idle *idle, uint32_t launch_stack)
{
    size_t known = idle->launch_stacks.count;
    return map_intern(&idle->launch_stacks, launch_stack, 0, known + 1) > known;
}

void gpu_idle_add_host_work(struct gpu_idle *idle, const struct host_work *work)
{
    struct host_work key = {work->launch_stack, work->stack, .is_first = work->is_first};
    VECTOR_ENTRY(&idle->host_work, &idle->host_work_index, key.launch_stack,
                 (uint64_t)key.stack << 1 | key.is_first, key)
        ->ns += work->ns;
}

/* A loop counts only if most of the kernels' time comes after its start. */
static const struct site_launches *find_loop(const struct device_activity *device)
{
    const struct site_launches *loop = NULL;
    VECTOR_EACH(launches, &device->sites)
        if (launches->count >= LEAST_REPEATS &&
            launches->at_second.kernel_ns <= device->clock.kernel_ns / 2 &&
            (!loop || launches->last_ns - launches->second_ns > loop->last_ns - loop->second_ns))
            loop = launches;
    return loop;
}

static void add_gaps(struct gpu_idle *idle, struct idle_site site,
                     const struct idle_total by_cause[IDLE_CAUSES], bool is_start_up)
{
    if (is_start_up) {
        memcpy(site.by_cause, by_cause, sizeof site.by_cause);
        if (by_cause[IDLE_HOST_WORK].ns > idle->start_up.by_cause[IDLE_HOST_WORK].ns)
            idle->start_up = site;
        return;
    }
    memset(site.by_cause, 0, sizeof site.by_cause);
    struct idle_site *sum =
        VECTOR_ENTRY(&idle->sites, &idle->site_index, site.stack, site.api, site);
    for (size_t cause = 0; cause < IDLE_CAUSES; cause++)
        idle_total_add(&sum->by_cause[cause], &by_cause[cause]);
}

static struct steps find_steps(const struct device_activity *device,
                               const struct site_launches *loop)
{
    lap_list sites = {0};
    VECTOR_EACH(launches, &device->sites)
        if (loop && launches->count > 1 &&
            launches->last_ns - launches->second_ns >= (loop->last_ns - loop->second_ns) / 2)
            *VECTOR_ADD(&sites) = &launches->laps;
    struct steps steps = steps_find(&sites);
    VECTOR_FREE(&sites);
    return steps;
}

static void conclude(struct gpu_idle *idle, const struct device_activity *device)
{
    const struct site_launches *loop = find_loop(device);
    VECTOR_EACH(launches, &device->sites) {
        bool is_before_loop = loop && launches->last_ns < loop->second_ns;
        add_gaps(idle, launches->site, launches->site.by_cause, is_before_loop);
        add_gaps(idle, launches->site, launches->at_first,
                 is_before_loop ||
                     (loop && launches->at_first[IDLE_HOST_WORK].longest_end_ns < loop->second_ns));
    }
    uint64_t span_ns = device->clock.span_ns - (loop ? loop->at_second.span_ns : 0);
    idle->span_ns += span_ns;
    idle->busy_ns += device->clock.busy_ns - (loop ? loop->at_second.busy_ns : 0);
    if (span_ns > idle->longest_span_ns) {
        idle->longest_span_ns = span_ns;
        idle->has_loop = loop;
        idle->steps = find_steps(device, loop);
        idle->steady_ns = loop && !loop->follows_pause ? loop->second_ns : 0;
    }
}

void gpu_idle_end_image(struct gpu_idle *idle)
{
    VECTOR_EACH(device, &idle->devices) {
        judge(idle, device, device->pending.count);
        conclude(idle, device);
        VECTOR_FREE(&device->pending);
        VECTOR_EACH(launches, &device->sites)
            VECTOR_FREE(&launches->laps.kept);
        VECTOR_FREE(&device->sites);
        map_deinit(&device->site_index);
    }
    VECTOR_FREE(&idle->devices);
    map_deinit(&idle->device_index);
    map_deinit(&idle->launch_stacks);
}
