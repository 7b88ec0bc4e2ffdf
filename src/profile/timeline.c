#include "profile/timeline.h"

#include "journal/cuda_names.h"

struct walk {
    const struct timeline *timeline;
    moment_visitor *visit;
    void *context;
    VECTOR(struct moment) calls; /* by thread: the open one, if it has a name */
    struct map launches;         /* the correlations of selected threads, if some are left out */
    struct map ranges;           /* the open ones that are selected, to 1 + their domain */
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

static void visit_call(struct walk *walk, const struct moment *call)
{
    const struct timeline *timeline = walk->timeline;
    bool is_runtime =
        cuda_is_runtime_function(recording_text(timeline->profile->recording, call->name));
    if (!(is_runtime ? timeline->without_runtime : timeline->without_driver))
        walk->visit(walk->context, call);
}

static void observe_call(struct walk *walk, const struct event *event, struct moment *moment)
{
    const struct profile *profile = walk->timeline->profile;
    const uint64_t *fields = event->fields;
    bool selected = profile_selects(profile, event);
    VECTOR_EXTEND(&walk->calls, (size_t)event->thread + 1);
    struct moment *open = &walk->calls.items[event->thread];
    if (event->kind == RECORD_SPAN_BEGIN) {
        *open = *moment;
        open->name = selected ? (uint32_t)fields[SPAN_NAME] : 0;
        open->id = fields[SPAN_CORRELATION];
    } else if (event->kind == RECORD_LAUNCH) {
        open->id = fields[LAUNCH_CORRELATION];
        if (selected && profile->filter->threads.count)
            map_intern(&walk->launches, event->image, open->id, 1);
    } else if (event->kind == RECORD_SPAN_END && open->name) {
        open->ns = event->time_ns - open->start_ns;
        open->result = (int32_t)zigzag_decode(fields[SPAN_END_RESULT]);
        visit_call(walk, open);
        open->name = 0;
    } else if (event->kind == RECORD_CALL && selected) {
        moment->name = (uint32_t)fields[CALL_NAME];
        moment->id = fields[CALL_CORRELATION];
        moment->ns = LESSER(fields[CALL_DURATION], event->time_ns);
        moment->start_ns -= moment->ns;
        moment->result = (int32_t)zigzag_decode(fields[CALL_RESULT]);
        visit_call(walk, moment);
    }
}

static bool read_range(struct walk *walk, const struct event *event, struct moment *moment)
{
    if (event->kind == RECORD_SPAN_END) {
        moment->kind = MOMENT_RANGE_END;
        moment->id = event->fields[SPAN_END_ID];
        uint32_t start = map_remove(&walk->ranges, event->image, moment->id);
        moment->domain = start - 1;
        return start;
    }
    if ((event->kind != RECORD_MARK && event->kind != RECORD_SPAN_BEGIN) ||
        !profile_selects(walk->timeline->profile, event))
        return false;
    moment->kind = event->kind == RECORD_MARK ? MOMENT_MARK : MOMENT_RANGE_START;
    moment->id = event->fields[SPAN_ID];
    moment->name = (uint32_t)event->fields[SPAN_NAME];
    moment->domain = (uint32_t)event->fields[SPAN_DETAIL];
    if (moment->kind == MOMENT_RANGE_START)
        map_intern(&walk->ranges, event->image, moment->id, (size_t)moment->domain + 1);
    return true;
}

static bool read_device_event(struct walk *walk, const struct event *event, struct moment *moment)
{
    const struct filter *filter = walk->timeline->profile->filter;
    const uint64_t *fields = event->fields;
    bool is_paging = event->kind == RECORD_PAGING;
    moment->kind = is_paging ? MOMENT_PAGING : MOMENT_ACTIVITY;
    moment->start_ns = event_start(event, is_paging ? PAGING_AGE : ACTIVITY_AGE);
    moment->ns = fields[is_paging ? PAGING_DURATION : ACTIVITY_DURATION];
    moment->name = is_paging ? 0 : (uint32_t)fields[ACTIVITY_NAME];
    moment->id = is_paging ? 0 : fields[ACTIVITY_CORRELATION];
    if (is_paging && (!fields[PAGING_KIND] || fields[PAGING_KIND] >= PAGING_KINDS))
        return false;
    return filter_has_time(filter, moment->start_ns) &&
           (!filter->threads.count || map_get(&walk->launches, event->image, moment->id));
}

static void observe(void *context, const struct event *event)
{
    struct walk *walk = context;
    struct moment moment = {.image = event->image,
                            .thread = event->thread,
                            .start_ns = event->time_ns,
                            .fields = event->fields};
    bool has_domain = event->kind >= RECORD_SPAN_BEGIN && event->kind <= RECORD_MARK;
    uint64_t domain = has_domain ? event->fields[SPAN_DOMAIN] : 0;
    bool wanted = false;
    if (event->kind == RECORD_PAGING || (event->kind == RECORD_ACTIVITY && domain == DOMAIN_CUDA)) {
        wanted = read_device_event(walk, event, &moment);
    } else if (domain == DOMAIN_CUDA) {
        observe_call(walk, event, &moment);
    } else if (domain == DOMAIN_RANGE) {
        wanted = read_range(walk, event, &moment);
    } else if (event->kind == RECORD_LABEL) {
        moment.kind = MOMENT_LABEL;
        wanted = true;
    }
    if (wanted)
        walk->visit(walk->context, &moment);
}

bool timeline_replay(const struct timeline *timeline, moment_visitor *visit, void *context,
                     struct error *error)
{
    struct walk walk = {timeline, visit, context};
    const struct processes *processes = &timeline->profile->processes;
    bool readable = true;
    for (size_t i = 0; readable && i < processes->all.count; i++)
        if (processes->all.items[i].selected &&
            processes->all.items[i].image->header.pid == timeline->pid)
            readable = replay_image(timeline->profile->recording, i, observe, &walk, error);
    VECTOR_FREE(&walk.calls);
    map_deinit(&walk.launches);
    map_deinit(&walk.ranges);
    return readable;
}
