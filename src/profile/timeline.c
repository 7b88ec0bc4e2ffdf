#include "profile/timeline.h"

#include "journal/cuda_names.h"

#define LEDGER_MOMENTS \
    (MOMENTS(TEST) | MOMENTS(ACQUIRE) | MOMENTS(RELEASE) | MOMENTS(UNFREED) | MOMENTS(LEVEL))

/* The levels of one pool in the present step. */
struct level {
    uint64_t bytes;
    uint64_t time_ns;
    uint64_t peak_bytes;
    uint64_t peak_ns;
    uint64_t step_end_ns;
    bool has_changed;
};

/* It has tables of its own, since they know which launch an activity is from and what a free gives
 * back. */
struct timeline_walk {
    const struct timeline *timeline;
    struct listener listener;
    struct gpu_profile gpu;
    struct ledger ledger;
    uint32_t image;
    uint64_t end_ns;
    VECTOR(struct moment) ranges; /* the open ones that are selected, in no order */
    struct map range_index;
    struct level levels[2]; /* by `on_heap` */
};

void timeline_list_processes(const struct profile *profile, pid_list *pids)
{
    struct map known = {0};
    for (int round = 0; round < 2 && !pids->count; round++) {
        VECTOR_EACH(process, &profile->processes.all) {
            uint32_t pid = process->image->header.pid;
            bool counts =
                round ? process->has_ranges : process->uses_cupti || process->image->imported;
            if (process->selected && counts &&
                map_intern(&known, pid, 0, pids->count + 1) > pids->count)
                *VECTOR_ADD(pids) = pid;
        }
    }
    map_deinit(&known);
}

uint64_t timeline_end_ns(const struct profile *profile)
{
    uint64_t end_ns = 0;
    VECTOR_EACH(process, &profile->processes.all)
        end_ns = GREATER(end_ns, process->selected ? process->end_ns : 0);
    return end_ns;
}

uint64_t timeline_level_step(const struct profile *profile, size_t steps)
{
    uint64_t made = profile->ledger.verdicts.objects + profile->heap.total.made.count;
    return made <= steps && !filter_splits_processes(profile->filter)
               ? 0
               : timeline_end_ns(profile) / GREATER(steps, 1);
}

static bool is_wanted(const struct timeline *timeline, const struct moment *moment)
{
    if (!(timeline->kinds >> moment->kind & 1))
        return false;
    if (!timeline->pid || !moment->runtime)
        return true;
    if (moment->runtime != DOMAIN_CUDA || moment->kind != MOMENT_CALL)
        return moment->runtime == DOMAIN_CUDA;
    return !(cuda_is_runtime_function(recording_text(timeline->profile->recording, moment->name))
                 ? timeline->without_runtime
                 : timeline->without_driver);
}

static void pass_on(struct timeline_walk *walk, struct moment moment)
{
    if (!is_wanted(walk->timeline, &moment))
        return;
    moment.image = walk->image;
    if (moment.is_unfinished)
        moment.ns = walk->end_ns - LESSER(moment.start_ns, walk->end_ns);
    walk->listener.visit(walk->listener.context, &moment);
}

static void tell_level(struct timeline_walk *walk, bool on_heap, uint64_t time_ns, uint64_t bytes)
{
    if (filter_has_time(walk->timeline->profile->filter, time_ns))
        pass_on(walk, (struct moment){MOMENT_LEVEL, .on_heap = on_heap, .start_ns = time_ns,
                                      .bytes = bytes});
}

static void end_step(struct timeline_walk *walk, bool on_heap)
{
    struct level *level = &walk->levels[on_heap];
    if (level->has_changed && level->peak_bytes > level->bytes)
        tell_level(walk, on_heap, level->peak_ns, level->peak_bytes);
    if (level->has_changed)
        tell_level(walk, on_heap, level->time_ns, level->bytes);
    level->has_changed = false;
    level->peak_bytes = 0;
}

static void change_level(struct timeline_walk *walk, const struct moment *change)
{
    struct level *level = &walk->levels[change->on_heap];
    uint64_t time_ns = GREATER(change->start_ns, level->time_ns);
    if (time_ns >= level->step_end_ns) {
        end_step(walk, change->on_heap);
        level->step_end_ns = time_ns + walk->timeline->level_step_ns;
    }
    level->bytes += change->kind == MOMENT_ACQUIRE ? change->bytes : 0 - change->bytes;
    level->time_ns = time_ns;
    level->has_changed = true;
    if (level->bytes > level->peak_bytes) {
        level->peak_bytes = level->bytes;
        level->peak_ns = time_ns;
    }
}

static void hear(void *context, const struct moment *moment)
{
    struct timeline_walk *walk = context;
    bool is_change = moment->kind == MOMENT_ACQUIRE || moment->kind == MOMENT_RELEASE;
    if (is_change && moment->bytes)
        change_level(walk, moment);
    const struct filter *filter = walk->timeline->profile->filter;
    if (moment->kind == MOMENT_TEST && !filter_has_time(filter, moment->start_ns))
        return;
    if (!is_change || (moment->selected && walk->timeline->kinds >> moment->kind & 1))
        pass_on(walk, *moment);
}

static void begin_range(struct timeline_walk *walk, const struct event *event, struct moment range)
{
    range.kind = event->kind == RECORD_MARK ? MOMENT_MARK : MOMENT_RANGE_START;
    range.id = event->fields[SPAN_ID];
    range.name = (uint32_t)event->fields[SPAN_NAME];
    range.domain = (uint32_t)event->fields[SPAN_DETAIL];
    range.stack = (uint32_t)event->fields[SPAN_STACK];
    pass_on(walk, range);
    range.kind = MOMENT_RANGE;
    range.fields = NULL;
    if (event->kind != RECORD_MARK &&
        map_intern(&walk->range_index, range.id, 0, walk->ranges.count + 1) > walk->ranges.count)
        *VECTOR_ADD(&walk->ranges) = range;
}

static void end_range(struct timeline_walk *walk, const struct event *event, struct moment end)
{
    uint32_t number = map_remove(&walk->range_index, event->fields[SPAN_END_ID], 0);
    if (!number)
        return;
    struct moment range = walk->ranges.items[number - 1];
    struct moment *moved = &walk->ranges.items[number - 1];
    *moved = walk->ranges.items[--walk->ranges.count];
    if (map_remove(&walk->range_index, moved->id, 0))
        map_intern(&walk->range_index, moved->id, 0, number);
    end.kind = MOMENT_RANGE_END;
    end.id = range.id;
    end.domain = range.domain;
    pass_on(walk, end);
    range.ns = end.start_ns - LESSER(range.start_ns, end.start_ns);
    pass_on(walk, range);
}

static void observe_paging(struct timeline_walk *walk, const struct event *event)
{
    const struct filter *filter = walk->timeline->profile->filter;
    const uint64_t *fields = event->fields;
    uint64_t start_ns = event_start(event, PAGING_AGE);
    if (fields[PAGING_KIND] && fields[PAGING_KIND] < PAGING_KINDS &&
        filter_has_time(filter, start_ns) && !filter->threads.count)
        pass_on(walk, (struct moment){MOMENT_PAGING, .thread = event->thread, .start_ns = start_ns,
                                      .ns = fields[PAGING_DURATION], .fields = fields});
}

void timeline_observe(void *context, const struct event *event)
{
    struct timeline_walk *walk = context;
    const uint64_t *fields = event->fields;
    bool selected = profile_selects(walk->timeline->profile, event);
    walk->image = event->image;
    walk->end_ns = GREATER(walk->end_ns, event->time_ns);
    if (record_is_ordered(event->kind) && walk->timeline->kinds & LEDGER_MOMENTS)
        ledger_observe(&walk->ledger, event, selected);
    if (record_is_ordered(event->kind))
        return;
    struct moment moment = {.thread = event->thread, .start_ns = event->time_ns, .fields = fields};
    bool has_domain = event->kind >= RECORD_SPAN_BEGIN && event->kind <= RECORD_MARK;
    if (has_domain && fields[SPAN_DOMAIN] != DOMAIN_RANGE) {
        gpu_observe(&walk->gpu, event, selected);
    } else if (event->kind == RECORD_SPAN_END) {
        end_range(walk, event, moment);
    } else if ((event->kind == RECORD_SPAN_BEGIN || event->kind == RECORD_MARK) && selected) {
        begin_range(walk, event, moment);
    } else if (event->kind == RECORD_PAGING) {
        observe_paging(walk, event);
    } else if (event->kind == RECORD_LABEL) {
        moment.kind = MOMENT_LABEL;
        pass_on(walk, moment);
    } else if (event->kind == RECORD_SAMPLE && selected) {
        moment.kind = MOMENT_SAMPLE;
        moment.stack = (uint32_t)fields[SAMPLE_CALLERS];
        moment.ns = fields[SAMPLE_WEIGHT];
        pass_on(walk, moment);
    }
}

struct timeline_walk *timeline_begin(const struct timeline *timeline, moment_visitor *visit,
                                     void *context)
{
    struct timeline_walk *walk = alloc_zeroed(1, sizeof *walk);
    struct profile *profile = timeline->profile;
    *walk =
        (struct timeline_walk){timeline, {visit, context}, {profile->filter, profile->recording}};
    ledger_init(&walk->ledger, profile->recording);
    walk->gpu.listener = walk->ledger.listener = walk->ledger.tests.listener =
        (struct listener){hear, walk};
    return walk;
}

static void end_image(struct timeline_walk *walk)
{
    gpu_end_image(&walk->gpu, walk->image);
    VECTOR_EACH(range, &walk->ranges) {
        range->is_unfinished = true;
        pass_on(walk, *range);
    }
    walk->ranges.count = 0;
    map_deinit(&walk->range_index);
    ledger_abandon_image(&walk->ledger);
    for (int on_heap = false; on_heap <= true; on_heap++) {
        end_step(walk, on_heap);
        walk->levels[on_heap] = (struct level){0};
    }
    walk->end_ns = 0;
}

void timeline_end(struct timeline_walk *walk)
{
    end_image(walk);
    gpu_deinit(&walk->gpu);
    ledger_deinit(&walk->ledger);
    VECTOR_FREE(&walk->ranges);
    free(walk);
}

bool timeline_replay(const struct timeline *timeline, moment_visitor *visit, void *context,
                     struct error *error)
{
    struct timeline_walk *walk = timeline_begin(timeline, visit, context);
    struct recording *recording = timeline->profile->recording;
    const struct process *processes = timeline->profile->processes.all.items;
    bool readable = true;
    for (size_t i = 0; readable && i < recording->images.count; i++) {
        const struct image *image = &recording->images.items[i];
        const struct process *process = &processes[image->host ? image->host - 1 : i];
        if (!process->selected || (timeline->pid && image->header.pid != timeline->pid))
            continue;
        walk->image = (uint32_t)i;
        VECTOR_EACH(label, &timeline->profile->gpu.devices.given)
            if (label->image == i)
                pass_on(walk, (struct moment){.kind = MOMENT_LABEL, .fields = label->fields});
        recording->skips_ordered = !(timeline->kinds & LEDGER_MOMENTS) && !process->was_paused;
        readable = replay_image(recording, i, timeline_observe, walk, error);
        walk->end_ns = process->end_ns;
        end_image(walk);
    }
    timeline_end(walk);
    return readable;
}
