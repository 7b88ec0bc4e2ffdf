#include "analysis/watch.h"

#include "base/sys.h"
#include "store/replay.h"

void watch_init(struct watch *watch, const char *path, struct recording *recording,
                const struct filter *filter)
{
    *watch = (struct watch){path, {recording, filter}, .log = {recording}};
    watch->timeline =
        (struct timeline){&watch->profile, TRACE_BIT(RELEASE), .level_step_ns = WATCH_WINDOW_NS};
    METRICS_EACH(metric)
        watch->timeline.kinds |= metrics[metric].kinds;
    recording->folds_interpreter = !filter->keeps_interpreter;
    frames_init(&watch->profile.frames, recording);
}

static void stop_following(struct follower *follower)
{
    replay_end(follower->replay);
    if (follower->walk)
        timeline_end(follower->walk);
    *follower = (struct follower){.is_done = true};
}

static void tallies_deinit(struct tallies *tallies)
{
    VECTOR_FREE(&tallies->all);
    map_deinit(&tallies->index);
}

void watch_deinit(struct watch *watch)
{
    VECTOR_EACH(follower, &watch->followers)
        stop_following(follower);
    VECTOR_FREE(&watch->followers);
    METRICS_EACH(metric)
        tallies_deinit(&watch->by_metric[metric]);
    wait_log_deinit(&watch->log);
    tallies_deinit(&watch->waits);
    tallies_deinit(&watch->kernels);
    tallies_deinit(&watch->memory);
    frames_deinit(&watch->profile.frames);
    VECTOR_FREE(&watch->profile.wanted_threads);
}

static struct tally *tally_of(struct tallies *tallies, struct tally key)
{
    return VECTOR_ENTRY(&tallies->all, &tallies->index, (uint64_t)key.kind << 32 | key.stack,
                        (uint64_t)key.name << 32 | key.api, key);
}

static void add(struct tally *tally, uint64_t time_ns, uint64_t weight, uint64_t count)
{
    struct amount amount = {(int64_t)weight, (int64_t)count};
    uint64_t slot = time_ns / WATCH_SLOT_NS;
    for (uint64_t i = 0; i < WATCH_SLOTS && slot > tally->newest + i; i++)
        tally->slots[(slot - i) % WATCH_SLOTS] = (struct amount){0};
    tally->newest = GREATER(tally->newest, slot);
    amount_add(&tally->all, amount);
    if (slot + WATCH_SLOTS > tally->newest)
        amount_add(&tally->slots[slot % WATCH_SLOTS], amount);
}

static uint64_t first_slot(const struct watch *watch)
{
    return GREATER(watch->now_ns / WATCH_SLOT_NS + 1, WATCH_SLOTS) - WATCH_SLOTS;
}

struct amount watch_recent(const struct watch *watch, const struct tally *tally)
{
    struct amount sum = {0};
    for (uint64_t i = 0; i < WATCH_SLOTS && tally->newest >= first_slot(watch) + i; i++)
        amount_add(&sum, tally->slots[(tally->newest - i) % WATCH_SLOTS]);
    return sum;
}

uint64_t watch_window_ns(const struct watch *watch)
{
    return watch->now_ns - first_slot(watch) * WATCH_SLOT_NS;
}

/* An ended process's memory is subtracted, unless no other process runs: then it stays in view. */
static void on_trace_event(void *context, const struct trace_event *event)
{
    struct watch *watch = context;
    uint64_t end_ns = event->start_ns + (event->kind == TRACE_SAMPLE ? 0 : event->ns);
    METRICS_EACH(metric)
        if (watch_has_functions(metric) && metric_takes(metric, event))
            add(tally_of(&watch->by_metric[metric],
                         (struct tally){event->kind, event->stack, event->name, event->api}),
                end_ns, metric_weight(metric, event), 1);
    if (event->kind == TRACE_ACTIVITY) {
        add(tally_of(&watch->kernels, (struct tally){.name = event->name}), end_ns, event->ns, 1);
    } else if (event->kind == TRACE_ACQUIRE || event->kind == TRACE_RELEASE ||
               (event->kind == TRACE_UNFREED && watch->running)) {
        uint64_t sign = event->kind == TRACE_ACQUIRE ? 1 : UINT64_MAX;
        add(tally_of(&watch->memory, (struct tally){.stack = event->stack, .name = event->name}),
            event->kind == TRACE_UNFREED ? watch->last_ns : event->start_ns, sign * event->bytes,
            sign * event->count);
    }
}

static void observe(void *context, const struct event *event)
{
    struct watch *watch = context;
    struct profile *profile = &watch->profile;
    if (profile->filter->threads.count && event->thread >= profile->wanted_threads.count)
        profile_match_threads(profile);
    watch->last_ns = GREATER(watch->last_ns, event->time_ns);
    timeline_observe(watch->walk, event);
    if (event->kind == EVENT_SAMPLE)
        wait_log_observe(&watch->log, event);
}

static void observe_launcher(void *log, const struct event *event)
{
    wait_log_observe(log, event);
}

/* Idle pool threads wait the longest, so the others are told apart. */
static void tally_span(struct watch *watch, const struct life *life, const struct wait_span *span)
{
    const struct filter *filter = watch->profile.filter;
    bool is_of_interest =
        !span->is_idle &&
        (life->tid == life->pid || (span->kind != WAIT_CONDITION && span->kind != WAIT_OTHER));
    struct tally *tally = tally_of(
        &watch->waits, (struct tally){TRACE_WAIT, span->stack, span->kind, is_of_interest});
    uint64_t end_ns = filter->to_ns ? LESSER(span->end_ns, filter->to_ns) : span->end_ns;
    for (uint64_t start_ns = GREATER(span->start_ns, filter->from_ns), next_ns; start_ns < end_ns;
         start_ns = next_ns) {
        uint64_t recent_ns = end_ns - LESSER(end_ns, 2 * WATCH_WINDOW_NS);
        next_ns =
            LESSER(GREATER((start_ns / WATCH_SLOT_NS + 1) * WATCH_SLOT_NS, recent_ns), end_ns);
        add(tally, start_ns, span_time_within(span, start_ns, next_ns), 1);
    }
}

/* Empties the log, so that it does not grow. */
static void tally_waits(struct watch *watch)
{
    wait_log_catch_up(&watch->log);
    profile_match_threads(&watch->profile);
    VECTOR_EACH(life, &watch->log.lives) {
        span_list *lists[] = {&life->blocked, &life->ready};
        bool is_own = waits_is_stackfalls(&watch->profile, life);
        for (size_t i = 0; i < COUNT_OF(lists); i++) {
            VECTOR_EACH(span, lists[i])
                if (!is_own && waits_select(&watch->profile, span->thread))
                    tally_span(watch, life, span);
            VECTOR_FREE(lists[i]);
        }
    }
}

static void count_processes(struct watch *watch)
{
    watch->processes = watch->running = watch->lost = 0;
    watch->is_live = false;
    VECTOR_EACH(image, &watch->profile.recording->images) {
        bool counts =
            profile_covers(&watch->profile, image) && !(image->header.flags & JOURNAL_BESIDE_AGENT);
        watch->is_live |= image->live;
        watch->processes += counts && image->header.ending != ENDING_EXEC;
        watch->running += counts && image->live;
        watch->lost += (uint64_t)image->header.lost + image->header.lost_images;
    }
}

/* Reads an image's new events. Unselected ones only refresh their header. */
static bool follow(struct watch *watch, size_t number, struct error *error)
{
    struct recording *recording = watch->profile.recording;
    struct follower *follower = &watch->followers.items[number];
    const struct image *image = &recording->images.items[number];
    bool selected = profile_covers(&watch->profile, image);
    bool was_running = selected && image->live;
    if (selected && !follower->walk)
        follower->walk = timeline_begin(&watch->timeline, on_trace_event, watch);
    watch->walk = follower->walk;
    bool has_states = image_is_launcher(image);
    if (!events_step(&follower->replay, recording, number,
                     selected     ? observe
                     : has_states ? observe_launcher
                                  : NULL,
                     has_states ? (void *)&watch->log : watch, error))
        return false;
    if (image->live)
        return true;
    if (selected && image->header.ending != ENDING_UNKNOWN)
        watch->last_ns = GREATER(watch->last_ns, image_elapsed(image, image->header.end_ns));
    watch->running -= was_running && watch->running;
    stop_following(follower);
    return true;
}

bool watch_update(struct watch *watch, struct error *error)
{
    struct recording *recording = watch->profile.recording;
    recording_add_new_images(recording, watch->path);
    VECTOR_EXTEND(&watch->followers, recording->images.count);
    ranks_init(&watch->profile.ranks, recording);
    count_processes(watch);
    profile_match_threads(&watch->profile);
    uint64_t wall_ns = sys_clock_ns(CLOCK_REALTIME);
    for (size_t i = 0; i < recording->images.count; i++)
        if (!watch->followers.items[i].is_done && !follow(watch, i, error))
            return false;
    count_processes(watch);
    tally_waits(watch);
    frames_update(&watch->profile.frames);
    uint64_t elapsed_ns = wall_ns - LESSER(recording_start_wall_ns(recording), wall_ns);
    watch->now_ns = GREATER(watch->last_ns, watch->is_live ? elapsed_ns : 0);
    return true;
}
