/* A launch is counted when the host makes it, and timed when the device reports it. After a
 * SIGKILL the last ones are known but have no time. */
#include "profile/gpu.h"

#include "symbols/demangle.h"

#define FILTERED_OUT UINT32_MAX
#define MOST_NESTED_CALLS 16
#define MOST_UNNAMED_LAUNCHES 65536

static void table_deinit(struct gpu_table *table)
{
    VECTOR_EACH(row, &table->rows)
        free(row->name);
    VECTOR_FREE(&table->rows);
    map_deinit(&table->index);
}

void gpu_deinit(struct gpu_profile *gpu)
{
    table_deinit(&gpu->activities);
    table_deinit(&gpu->api);
    VECTOR_EACH(calls, &gpu->calls)
        VECTOR_FREE(calls);
    VECTOR_FREE(&gpu->calls);
    VECTOR_FREE(&gpu->failures);
    map_deinit(&gpu->failure_index);
    map_deinit(&gpu->launches);
    VECTOR_FREE(&gpu->work);
    map_deinit(&gpu->work_index);
    VECTOR_FREE(&gpu->unnamed);
    map_deinit(&gpu->unnamed_index);
}

/* Returns 1 + the row's index. */
static uint32_t count_call(struct gpu_table *table, uint64_t symbol, uint32_t stack, uint32_t api)
{
    uint32_t number = map_intern(&table->index, symbol, 0, table->rows.count + 1);
    VECTOR_EXTEND(&table->rows, number);
    struct gpu_row *row = &table->rows.items[number - 1];
    row->symbol = (uint32_t)symbol;
    row->calls++;
    if (!row->stack) {
        row->stack = stack;
        row->api = api;
    }
    return number;
}

/* Returns 1 + the work's index. */
static uint32_t count_work(struct gpu_profile *gpu, uint64_t symbol, uint32_t stack, uint32_t api)
{
    uint32_t row = count_call(&gpu->activities, symbol, stack, api);
    uint32_t number =
        map_intern(&gpu->work_index, row, (uint64_t)stack << 32 | api, gpu->work.count + 1);
    VECTOR_EXTEND(&gpu->work, number);
    struct gpu_work *work = &gpu->work.items[number - 1];
    work->row = row;
    work->stack = stack;
    work->api = api;
    work->calls++;
    return number;
}

static struct gpu_row *add_time(struct gpu_table *table, uint32_t number, uint64_t ns)
{
    struct gpu_row *row = &table->rows.items[number - 1];
    row->min_ns = row->timed++ ? LESSER(row->min_ns, ns) : ns;
    row->max_ns = GREATER(row->max_ns, ns);
    row->total_ns += ns;
    table->total_ns += ns;
    return row;
}

/* Each runtime of each image numbers its launches itself. */
static uint64_t launch_space(const struct event *event)
{
    return (uint64_t)event->image << 32 | (uint32_t)event->fields[SPAN_DOMAIN];
}

static void finish_call(struct gpu_profile *gpu, const struct open_call *call,
                        const struct event *event, uint64_t result)
{
    if (!call->selected)
        return;
    add_time(&gpu->api, call->row, event->time_ns - call->start_ns)->failed += result != 0;
    if (!result)
        return;
    uint32_t number =
        map_intern(&gpu->failure_index, (uint64_t)event->image << 32 | call->stack,
                   (uint64_t)call->name << 32 | (uint32_t)result, gpu->failures.count + 1);
    VECTOR_EXTEND(&gpu->failures, number);
    struct failed_call *failure = &gpu->failures.items[number - 1];
    *failure = (struct failed_call){
        .image = event->image,
        .name = call->name,
        .stack = call->stack,
        .domain = (enum span_domain)event->fields[SPAN_DOMAIN],
        .error = (int32_t)zigzag_decode(result),
        .count = failure->count + 1,
    };
}

static struct open_call start_call(struct gpu_profile *gpu, uint64_t name, uint64_t stack,
                                   uint64_t start_ns, bool selected)
{
    struct open_call call = {.selected = selected,
                             .name = (uint32_t)name,
                             .stack = (uint32_t)stack,
                             .start_ns = start_ns};
    if (selected)
        call.row = count_call(&gpu->api, name, call.stack, call.name);
    return call;
}

static void end_span(struct gpu_profile *gpu, const struct open_call *call,
                     const struct event *event)
{
    if (call->launched && event->fields[SPAN_END_FLAGS] & SPAN_NOT_LAUNCHED) {
        uint32_t number = map_remove(&gpu->launches, launch_space(event), call->correlation);
        if (number && number != FILTERED_OUT) {
            gpu->work.items[number - 1].calls--;
            gpu->activities.rows.items[gpu->work.items[number - 1].row - 1].calls--;
        }
    }
    finish_call(gpu, call, event, event->fields[SPAN_END_RESULT]);
}

static void remember_unnamed(struct gpu_profile *gpu, const struct open_launch *launch)
{
    size_t slot = gpu->unnamed_count++ % MOST_UNNAMED_LAUNCHES;
    VECTOR_EXTEND(&gpu->unnamed, slot + 1);
    struct open_launch *oldest = &gpu->unnamed.items[slot];
    map_remove(&gpu->unnamed_index, oldest->space, oldest->correlation);
    *oldest = *launch;
    map_intern(&gpu->unnamed_index, launch->space, launch->correlation, slot + 1);
}

static void observe_launch(struct gpu_profile *gpu, struct open_call *call,
                           const struct event *event, bool selected)
{
    uint64_t name = event->fields[LAUNCH_NAME];
    struct open_launch launch = {launch_space(event), event->fields[LAUNCH_CORRELATION],
                                 call->stack, call->name, selected};
    call->launched = true;
    call->correlation = launch.correlation;
    if (name)
        map_intern(&gpu->launches, launch.space, launch.correlation,
                   selected ? count_work(gpu, name, launch.stack, launch.api) : FILTERED_OUT);
    else
        remember_unnamed(gpu, &launch);
}

/* Returns 1 + the index of the activity's work, or FILTERED_OUT. A copy that has a name of its own
 * is not the kernel whose correlation it shares. */
static uint32_t find_work(struct gpu_profile *gpu, const struct event *event)
{
    const uint64_t *fields = event->fields;
    uint64_t correlation = fields[ACTIVITY_CORRELATION];
    uint32_t number = fields[ACTIVITY_KIND] == ACTIVITY_KERNEL || !fields[ACTIVITY_NAME]
                          ? map_remove(&gpu->launches, launch_space(event), correlation)
                          : 0;
    if (number)
        return number;
    uint32_t slot = map_get(&gpu->unnamed_index, launch_space(event), correlation);
    uint64_t start_ns = event->time_ns - (uint64_t)zigzag_decode(fields[ACTIVITY_AGE]);
    struct open_launch launch = {.selected = !gpu->filter->threads.count &&
                                             filter_has_time(gpu->filter, start_ns)};
    if (slot)
        launch = gpu->unnamed.items[slot - 1];
    return launch.selected ? count_work(gpu, fields[ACTIVITY_NAME], launch.stack, launch.api)
                           : FILTERED_OUT;
}

static void observe_activity(struct gpu_profile *gpu, const struct event *event)
{
    uint32_t number = find_work(gpu, event);
    uint64_t ns = event->fields[ACTIVITY_DURATION];
    if (number == FILTERED_OUT)
        return;
    struct gpu_work *work = &gpu->work.items[number - 1];
    gpu->activities.rows.items[work->row - 1].bytes += event->fields[ACTIVITY_BYTES];
    if (!ns)
        return;
    add_time(&gpu->activities, work->row, ns);
    work->timed++;
    work->total_ns += ns;
}

/* All of these events have their domain first. */
void gpu_observe(struct gpu_profile *gpu, const struct event *event, bool selected)
{
    const uint64_t *fields = event->fields;
    if (fields[SPAN_DOMAIN] != DOMAIN_CUDA && fields[SPAN_DOMAIN] != DOMAIN_OPENCL)
        return;
    VECTOR_EXTEND(&gpu->calls, (size_t)event->thread + 1);
    open_calls *calls = &gpu->calls.items[event->thread];
    struct open_call call;
    switch (event->kind) {
    case RECORD_SPAN_BEGIN:
        /* More than this many are calls whose ends were lost. */
        calls->count = calls->count % MOST_NESTED_CALLS;
        *VECTOR_ADD(calls) =
            start_call(gpu, fields[SPAN_NAME], fields[SPAN_STACK], event->time_ns, selected);
        break;
    case RECORD_SPAN_END:
        if (calls->count)
            end_span(gpu, &calls->items[--calls->count], event);
        break;
    case RECORD_CALL:
        call = start_call(gpu, fields[CALL_NAME], fields[CALL_STACK],
                          event->time_ns - fields[CALL_DURATION], selected);
        finish_call(gpu, &call, event, fields[CALL_RESULT]);
        break;
    case RECORD_LAUNCH:
        observe_launch(gpu, calls->count ? &calls->items[calls->count - 1] : &(struct open_call){0},
                       event, selected);
        break;
    case RECORD_ACTIVITY:
        observe_activity(gpu, event);
        break;
    default:
        break;
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct gpu_row *a = left;
    const struct gpu_row *b = right;
    if (a->total_ns != b->total_ns)
        return COMPARE(b->total_ns, a->total_ns);
    return a->calls != b->calls ? COMPARE(b->calls, a->calls) : strcmp(a->name, b->name);
}

static void name_rows(struct gpu_table *table, const struct recording *recording)
{
    VECTOR_EACH(row, &table->rows)
        if (row->calls)
            row->name =
                demangle(row->symbol ? recording_text(recording, row->symbol) : "[unknown]", true);
}

static void sort_rows(struct gpu_table *table)
{
    size_t kept = 0;
    VECTOR_EACH(row, &table->rows)
        if (row->calls)
            table->rows.items[kept++] = *row;
    table->rows.count = kept;
    VECTOR_SORT(&table->rows, compare_rows);
}

static int compare_work(const void *left, const void *right)
{
    const struct gpu_work *a = left;
    const struct gpu_work *b = right;
    if (a->total_ns != b->total_ns)
        return COMPARE(b->total_ns, a->total_ns);
    return a->row != b->row ? COMPARE(a->row, b->row) : COMPARE(a->stack, b->stack);
}

/* Stacks that read the same become one. */
static void finish_work(struct gpu_profile *gpu, struct sites *sites)
{
    struct map index = {0};
    size_t kept = 0;
    VECTOR_EACH(work, &gpu->work) {
        if (!work->calls)
            continue;
        uint32_t stack = sites_stack(sites, work->stack);
        size_t number = map_intern(&index, work->row, (uint64_t)stack << 32 | work->api, kept + 1);
        struct gpu_work *sum = &gpu->work.items[number - 1];
        if (number > kept) {
            *sum = *work;
            sum->name = gpu->activities.rows.items[work->row - 1].name;
            kept++;
        } else {
            sum->calls += work->calls;
            sum->timed += work->timed;
            sum->total_ns += work->total_ns;
        }
    }
    map_deinit(&index);
    gpu->work.count = kept;
    VECTOR_SORT(&gpu->work, compare_work);
}

static int compare_failures(const void *left, const void *right)
{
    const struct failed_call *a = left;
    const struct failed_call *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->stack, b->stack);
}

void gpu_finish(struct gpu_profile *gpu, struct sites *sites)
{
    name_rows(&gpu->activities, sites->recording);
    name_rows(&gpu->api, sites->recording);
    finish_work(gpu, sites);
    sort_rows(&gpu->activities);
    sort_rows(&gpu->api);
    VECTOR_SORT(&gpu->failures, compare_failures);
}

void gpu_row_frames(const struct gpu_row *row, struct frames *frames, frame_list *list)
{
    site_frames(frames, row->stack, recording_text(frames->recording, row->api), list);
}

void gpu_call_tree(const struct gpu_profile *gpu, struct frames *frames, struct call_tree *tree)
{
    call_tree_init(tree, frames);
    VECTOR_EACH(work, &gpu->work) {
        const char *api = recording_text(frames->recording, work->api);
        frame_list callers = {0};
        site_frames(frames, work->stack, api, &callers);
        const char *const marks[] = {work->stack ? api : NAME_TRUNCATED, work->name};
        call_tree_add_frames(tree, &callers, marks, COUNT_OF(marks), work->total_ns);
        VECTOR_FREE(&callers);
    }
    call_tree_finish(tree);
}
