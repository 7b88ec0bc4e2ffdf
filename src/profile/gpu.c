/* A launch is counted when the host makes it, and timed when the device reports it. After a
 * SIGKILL the last ones are known but have no time. */
#include "profile/gpu.h"

#include "profile/sites.h"
#include "symbols/demangle.h"

#define FILTERED_OUT UINT32_MAX
#define MOST_NESTED_CALLS 16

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
}

/* Returns 1 + the row's index. `call` may be NULL. */
static uint32_t count_call(struct gpu_table *table, uint64_t symbol, const struct open_call *call)
{
    uint32_t number = map_intern(&table->index, symbol, 0, table->rows.count + 1);
    VECTOR_EXTEND(&table->rows, number);
    struct gpu_row *row = &table->rows.items[number - 1];
    row->symbol = (uint32_t)symbol;
    row->calls++;
    if (!row->stack && call) {
        row->stack = call->stack;
        row->api = call->name;
    }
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
        call.row = count_call(&gpu->api, name, &call);
    return call;
}

static void end_span(struct gpu_profile *gpu, const struct open_call *call,
                     const struct event *event)
{
    if (call->launched && event->fields[SPAN_END_FLAGS] & SPAN_NOT_LAUNCHED) {
        uint32_t number = map_remove(&gpu->launches, launch_space(event), call->correlation);
        if (number && number != FILTERED_OUT)
            gpu->activities.rows.items[number - 1].calls--;
    }
    finish_call(gpu, call, event, event->fields[SPAN_END_RESULT]);
}

static void observe_launch(struct gpu_profile *gpu, struct open_call *call,
                           const struct event *event, bool selected)
{
    uint64_t correlation = event->fields[LAUNCH_CORRELATION];
    if (call) {
        call->launched = true;
        call->correlation = correlation;
    }
    map_intern(&gpu->launches, launch_space(event), correlation,
               selected ? count_call(&gpu->activities, event->fields[LAUNCH_NAME], call)
                        : FILTERED_OUT);
}

/* CUDA's copies have no launch, and may share a kernel's correlation. */
static void observe_activity(struct gpu_profile *gpu, const struct event *event)
{
    const uint64_t *fields = event->fields;
    uint32_t number =
        fields[ACTIVITY_KIND] == ACTIVITY_KERNEL || !fields[ACTIVITY_NAME]
            ? map_remove(&gpu->launches, launch_space(event), fields[ACTIVITY_CORRELATION])
            : 0;
    uint64_t start_ns = event->time_ns - (uint64_t)zigzag_decode(fields[ACTIVITY_AGE]);
    if (!number && !gpu->filter->threads.count && filter_has_time(gpu->filter, start_ns))
        number = count_call(&gpu->activities, fields[ACTIVITY_NAME], NULL);
    if (!number || number == FILTERED_OUT)
        return;
    gpu->activities.rows.items[number - 1].bytes += fields[ACTIVITY_BYTES];
    if (fields[ACTIVITY_DURATION])
        add_time(&gpu->activities, number, fields[ACTIVITY_DURATION]);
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
        observe_launch(gpu, calls->count ? &calls->items[calls->count - 1] : NULL, event, selected);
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

static void finish_table(struct gpu_table *table, const struct recording *recording)
{
    size_t kept = 0;
    VECTOR_EACH(row, &table->rows) {
        if (!row->calls)
            continue;
        row->name =
            demangle(row->symbol ? recording_text(recording, row->symbol) : "[unknown]", true);
        table->rows.items[kept++] = *row;
    }
    table->rows.count = kept;
    VECTOR_SORT(&table->rows, compare_rows);
}

static int compare_failures(const void *left, const void *right)
{
    const struct failed_call *a = left;
    const struct failed_call *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->stack, b->stack);
}

void gpu_finish(struct gpu_profile *gpu, const struct recording *recording)
{
    finish_table(&gpu->activities, recording);
    finish_table(&gpu->api, recording);
    VECTOR_SORT(&gpu->failures, compare_failures);
}

void gpu_row_frames(const struct gpu_row *row, struct frames *frames, frame_list *list)
{
    site_frames(frames, row->stack, recording_text(frames->recording, row->api), list);
}
