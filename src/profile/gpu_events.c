/* A launch is counted when the host makes it, and timed when the device reports it. After a
 * SIGKILL the last ones are known but have no time. */
#include "journal/cuda_names.h"
#include "profile/api_errors.h"
#include "profile/gpu.h"

#define MOST_NESTED_CALLS 16
#define MOST_HOST_SAMPLES 1024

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
    work->symbol = (uint32_t)symbol;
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
    row->squares += (double)ns * (double)ns;
    row->total_ns += ns;
    table->total_ns += ns;
    return row;
}

static void count_failure(struct gpu_profile *gpu, const struct open_call *call,
                          const struct event *event, int32_t error)
{
    enum span_domain domain = (enum span_domain)event->fields[SPAN_DOMAIN];
    if (api_error_is_fault(domain, error) && !gpu_unfinished_fault(&gpu->unfinished, event->image))
        *VECTOR_ADD(&gpu->unfinished.faults) =
            (struct gpu_fault){event->image, call->name, call->stack, error};
    uint32_t number =
        map_intern(&gpu->failure_index, (uint64_t)event->image << 32 | call->stack,
                   (uint64_t)call->name << 32 | (uint32_t)error, gpu->failures.count + 1);
    VECTOR_EXTEND(&gpu->failures, number);
    struct failed_call *failure = &gpu->failures.items[number - 1];
    *failure = (struct failed_call){
        .image = event->image,
        .name = call->name,
        .stack = call->stack,
        .domain = domain,
        .error = error,
        .count = failure->count + 1,
        .total_ns = failure->total_ns + event->time_ns - call->start_ns,
    };
}

static void finish_call(struct gpu_profile *gpu, const struct open_call *call,
                        const struct event *event, uint64_t result)
{
    gpu->threads.items[event->thread].returned_ns = event->time_ns;
    if (!call->selected)
        return;
    add_time(&gpu->api, call->row, event->time_ns - call->start_ns)->failed += result != 0;
    TELL(&gpu->listener, MOMENT_CALL, call->domain, .thread = event->thread, .name = call->name,
         .stack = call->stack, .result = (int32_t)zigzag_decode(result), .id = call->correlation,
         .start_ns = call->start_ns, .ns = event->time_ns - call->start_ns);
    if (result)
        count_failure(gpu, call, event, (int32_t)zigzag_decode(result));
}

static struct open_call start_call(struct gpu_profile *gpu, uint32_t thread_number,
                                   struct open_call call)
{
    struct gpu_thread *thread = &gpu->threads.items[thread_number];
    if (!thread->returned_ns && !thread->calls.count)
        *VECTOR_ADD(&gpu->callers) = thread_number;
    else if (!thread->calls.count && call.start_ns > thread->returned_ns)
        thread->host_ns += call.start_ns - thread->returned_ns;
    if (call.selected)
        call.row = count_call(&gpu->api, call.name, call.stack, call.name);
    return call;
}

static void end_span(struct gpu_profile *gpu, const struct open_call *call,
                     const struct event *event)
{
    struct gpu_launch *launch =
        call->launched ? gpu_launches_find(&gpu->launches, event->fields[SPAN_END_DOMAIN],
                                           call->correlation, call->is_open_ended)
                       : NULL;
    if (launch && event->fields[SPAN_END_FLAGS] & SPAN_NOT_LAUNCHED && !launch->reported) {
        if (launch->work) {
            gpu->work.items[launch->work - 1].calls--;
            gpu->activities.rows.items[gpu->work.items[launch->work - 1].row - 1].calls--;
        }
        gpu_launches_remove(&gpu->launches, launch);
    } else if (launch) {
        launch->returned_ns = event->time_ns;
        launch->queue = launch->queue ? launch->queue : event->fields[SPAN_END_QUEUE];
    }
    if (event->fields[SPAN_END_FLAGS] & SPAN_WAITED)
        gpu_waits_add(&gpu->waits, call->start_ns, event);
    finish_call(gpu, call, event, event->fields[SPAN_END_RESULT]);
}

static void observe_sample(struct gpu_profile *gpu, const struct event *event)
{
    struct gpu_thread *thread =
        event->thread < gpu->threads.count ? &gpu->threads.items[event->thread] : NULL;
    if (!thread || !thread->returned_ns || thread->calls.count ||
        thread->sample_count++ & ((1ULL << thread->thinnings) - 1))
        return;
    *VECTOR_ADD(&thread->samples) = (struct host_work){
        .stack = (uint32_t)event->fields[SAMPLE_CALLERS], .ns = event->fields[SAMPLE_WEIGHT]};
    if (thread->samples.count < MOST_HOST_SAMPLES)
        return;
    thread->thinnings++;
    thread->samples.count /= 2;
    for (size_t i = 0; i < thread->samples.count; i++)
        thread->samples.items[i] = thread->samples.items[2 * i];
}

static void end_host_work(struct gpu_profile *gpu, struct gpu_thread *thread, uint32_t launch_stack)
{
    if (thread->host_ns >= HOST_WORK_NS)
        VECTOR_EACH(sample, &thread->samples)
            gpu_idle_add_host_work(
                &gpu->idle,
                &(struct host_work){launch_stack, sample->stack, sample->ns << thread->thinnings});
    thread->host_ns = 0;
    thread->samples.count = 0;
    thread->sample_count = 0;
    thread->thinnings = 0;
}

static void observe_launch(struct gpu_profile *gpu, struct gpu_thread *thread,
                           const struct event *event, bool selected)
{
    struct open_call *call = thread->calls.count ? &thread->calls.items[thread->calls.count - 1]
                                                 : &(struct open_call){0};
    struct gpu_launch launch = {
        .domain = (enum span_domain)event->fields[LAUNCH_DOMAIN],
        .selected = selected,
        .is_open_ended = !event->fields[LAUNCH_NAME],
        .is_graph = !event->fields[LAUNCH_NAME] &&
                    strstr(recording_text(gpu->recording, call->name), "GraphLaunch"),
        .name = (uint32_t)event->fields[LAUNCH_NAME],
        .thread = event->thread,
        .stack = call->stack,
        .api = call->name,
        .called_ns = call->name ? call->start_ns : event->time_ns,
        .ranges = gpu_ranges_around(&gpu->ranges, event->thread),
        .correlation = event->fields[LAUNCH_CORRELATION],
        .time_ns = event->time_ns,
        .resumed_ns = gpu->resumed_ns,
        .host_ns = thread->host_ns,
    };
    if (selected && launch.name)
        launch.work = count_work(gpu, launch.name, launch.stack, launch.api);
    call->launched = true;
    call->is_open_ended = launch.is_open_ended;
    call->correlation = launch.correlation;
    gpu_launches_add(&gpu->launches, &launch);
    end_host_work(gpu, thread, launch.stack);
}

static void count_shape(struct gpu_row *row, const uint64_t *fields)
{
    struct kernel_shape shape = {
        .registers = (uint32_t)fields[KERNEL_REGISTERS],
        .static_shared = (uint32_t)fields[KERNEL_STATIC_SHARED],
        .dynamic_shared = (uint32_t)fields[KERNEL_DYNAMIC_SHARED],
        .local = (uint32_t)fields[KERNEL_LOCAL],
    };
    for (size_t axis = 0; axis < COUNT_OF(shape.grid); axis++) {
        shape.grid[axis] = (uint32_t)fields[KERNEL_GRID + axis];
        shape.block[axis] = (uint32_t)fields[KERNEL_BLOCK + axis];
    }
    size_t at = 0;
    while (at < row->shapes.count &&
           memcmp(&row->shapes.items[at], &shape, offsetof(struct kernel_shape, calls)) != 0)
        at++;
    if (at == MOST_SHAPES)
        return;
    if (at == row->shapes.count)
        *VECTOR_ADD(&row->shapes) = shape;
    row->shapes.items[at].calls++;
    row->shapes.items[at].total_ns += fields[ACTIVITY_DURATION];
}

static bool is_large_pageable_copy(const uint64_t *fields)
{
    return fields[ACTIVITY_KIND] == ACTIVITY_COPY && fields[ACTIVITY_BYTES] >= LARGE_COPY_BYTES &&
           (fields[TRANSFER_SOURCE] == MEMORY_PAGEABLE) !=
               (fields[TRANSFER_TARGET] == MEMORY_PAGEABLE);
}

static void count_activity(struct gpu_profile *gpu, const struct gpu_launch *launch,
                           const struct event *event)
{
    const uint64_t *fields = event->fields;
    uint64_t ns = fields[ACTIVITY_DURATION];
    uint32_t number = launch->work
                          ? launch->work
                          : count_work(gpu, fields[ACTIVITY_NAME], launch->stack, launch->api);
    struct gpu_work *work = &gpu->work.items[number - 1];
    struct gpu_row *row = &gpu->activities.rows.items[work->row - 1];
    row->bytes += fields[ACTIVITY_BYTES];
    if (fields[ACTIVITY_KIND] == ACTIVITY_KERNEL && fields[KERNEL_GRID])
        count_shape(row, fields);
    TELL(&gpu->listener, MOMENT_ACTIVITY, (enum span_domain)fields[ACTIVITY_DOMAIN],
         .thread = launch->thread, .name = row->symbol, .api = launch->api, .stack = launch->stack,
         .id = launch->domain ? launch->correlation : fields[ACTIVITY_CORRELATION],
         .start_ns = event_start(event, ACTIVITY_AGE), .ns = ns, .launch_ns = launch->called_ns,
         .bytes = fields[ACTIVITY_BYTES], .fields = fields);
    gpu_devices_count(&gpu->devices, event);
    gpu_ranges_charge(&gpu->ranges, launch->ranges, ns);
    if (!ns)
        return;
    add_time(&gpu->activities, work->row, ns);
    work->timed++;
    work->total_ns += ns;
    gpu_idle_add_activity(&gpu->idle, event, launch);
    if (is_large_pageable_copy(fields)) {
        work->pageable.count++;
        work->pageable.bytes += fields[ACTIVITY_BYTES];
        work->pageable.ns += ns;
    }
}

/* For what belongs to no known thread. */
static bool is_selected_at(const struct gpu_profile *gpu, uint64_t time_ns)
{
    return !gpu->filter->threads.count && filter_has_time(gpu->filter, time_ns);
}

/* Work whose time cannot be true is counted without it. A file of nvprof's is shown as it is. */
static void count_checked_activity(struct gpu_profile *gpu, const struct gpu_launch *launch,
                                   const struct event *event)
{
    if (!event->fields[ACTIVITY_DURATION] || gpu->recording->images.items[event->image].imported ||
        gpu_waits_allow(&gpu->waits, launch, event)) {
        count_activity(gpu, launch, event);
        return;
    }
    struct event untimed = *event;
    untimed.fields[ACTIVITY_AGE] = untimed.fields[ACTIVITY_DURATION] = 0;
    gpu->impossible++;
    count_activity(gpu, launch, &untimed);
}

/* A copy that has a name of its own is not the kernel whose correlation it shares. */
static void observe_activity(struct gpu_profile *gpu, const struct event *event)
{
    const uint64_t *fields = event->fields;
    uint64_t domain = fields[ACTIVITY_DOMAIN];
    uint64_t correlation =
        gpu_launches_resolve(&gpu->launches, domain, fields[ACTIVITY_CORRELATION]);
    struct gpu_launch *launch = NULL;
    if (fields[ACTIVITY_KIND] == ACTIVITY_KERNEL || !fields[ACTIVITY_NAME])
        launch = gpu_launches_find(&gpu->launches, domain, correlation, false);
    if (!launch || launch->reported)
        launch = gpu_launches_find(&gpu->launches, domain, correlation, true);
    struct gpu_launch unknown = {.selected = is_selected_at(gpu, event_start(event, ACTIVITY_AGE))};
    if ((launch ? launch : &unknown)->selected)
        count_checked_activity(gpu, launch ? launch : &unknown, event);
    if (!launch)
        return;
    if (domain == DOMAIN_CUDA && !launch->queue)
        launch->queue = fields[ACTIVITY_QUEUE] + 1;
    launch->reported = true;
    if (fields[ACTIVITY_DURATION]) {
        gpu_unfinished_pass(&gpu->unfinished, launch);
        if (!launch->is_open_ended)
            gpu_launches_remove(&gpu->launches, launch);
    } else if (!launch->lacks_time) {
        launch->lacks_time = true;
        launch->name = launch->name ? launch->name : (uint32_t)fields[ACTIVITY_NAME];
    }
}

static void observe_span(struct gpu_profile *gpu, const struct event *event, bool selected)
{
    const uint64_t *fields = event->fields;
    VECTOR_EXTEND(&gpu->threads, (size_t)event->thread + 1);
    struct gpu_thread *thread = &gpu->threads.items[event->thread];
    struct open_call call = {.selected = selected,
                             .domain = (enum span_domain)fields[SPAN_DOMAIN],
                             .start_ns = event->time_ns};
    switch (event->kind) {
    case RECORD_SPAN_BEGIN:
        /* More than this many are calls whose ends were lost. */
        thread->calls.count %= MOST_NESTED_CALLS;
        call.name = (uint32_t)fields[SPAN_NAME];
        call.stack = (uint32_t)fields[SPAN_STACK];
        call.correlation = fields[SPAN_CORRELATION];
        call = start_call(gpu, event->thread, call);
        *VECTOR_ADD(&thread->calls) = call;
        break;
    case RECORD_SPAN_END:
        if (thread->calls.count)
            end_span(gpu, &thread->calls.items[--thread->calls.count], event);
        break;
    case RECORD_CALL:
        call.name = (uint32_t)fields[CALL_NAME];
        call.stack = (uint32_t)fields[CALL_STACK];
        call.correlation = fields[CALL_CORRELATION];
        call.start_ns -= LESSER(fields[CALL_DURATION], call.start_ns);
        call = start_call(gpu, event->thread, call);
        finish_call(gpu, &call, event, fields[CALL_RESULT]);
        break;
    case RECORD_LAUNCH:
        observe_launch(gpu, thread, event, selected);
        break;
    case RECORD_ACTIVITY:
        observe_activity(gpu, event);
        break;
    default:
        break;
    }
}

void gpu_observe(struct gpu_profile *gpu, const struct event *event, bool selected)
{
    const uint64_t *fields = event->fields;
    switch (event->kind) {
    case RECORD_SPAN_BEGIN ... RECORD_MARK: /* these have their domain first */
        if (fields[SPAN_DOMAIN] == DOMAIN_RANGE)
            gpu_ranges_observe(&gpu->ranges, event, selected);
        else if (fields[SPAN_DOMAIN] == DOMAIN_CUDA || fields[SPAN_DOMAIN] == DOMAIN_OPENCL)
            observe_span(gpu, event, selected);
        break;
    case RECORD_ALIAS:
        gpu_launches_add_alias(&gpu->launches,
                               (struct gpu_alias){fields[ALIAS_DOMAIN], fields[ALIAS_CORRELATION],
                                                  fields[ALIAS_LAUNCH]});
        break;
    case RECORD_SAMPLE:
        observe_sample(gpu, event);
        break;
    case RECORD_PAGING:
        if (is_selected_at(gpu, event_start(event, PAGING_AGE)))
            gpu_paging_observe(&gpu->paging, event);
        break;
    case RECORD_ACQUIRE:
        if (strcmp(recording_text(gpu->recording, fields[RESOURCE_KIND]), KIND_MANAGED) == 0)
            gpu_paging_allocate(&gpu->paging, event);
        break;
    case RECORD_NOTE:
        if (fields[NOTE_CODE] == NOTE_CUDA_FLUSHED)
            gpu->unfinished.flushed_ns = event->time_ns - fields[NOTE_VALUE];
        if (fields[NOTE_CODE] == NOTE_CUDA_RESUMED)
            gpu->resumed_ns = event->time_ns;
        break;
    default:
        gpu_devices_observe(&gpu->devices, event);
    }
}

void gpu_end_image(struct gpu_profile *gpu, uint32_t image)
{
    size_t earlier_calls = gpu->unfinished.calls.count;
    VECTOR_EACH(number, &gpu->callers) {
        struct gpu_thread *thread = &gpu->threads.items[*number];
        if (thread->calls.count && thread->calls.items->selected) {
            const struct open_call *call = thread->calls.items;
            *VECTOR_ADD(&gpu->unfinished.calls) =
                (struct unfinished_call){*number, call->name, call->stack, call->start_ns};
            TELL(&gpu->listener, MOMENT_OPEN_CALL, call->domain, .thread = *number,
                 .name = call->name, .stack = call->stack, .is_unfinished = true,
                 .id = call->correlation, .start_ns = call->start_ns);
        }
        VECTOR_FREE(&thread->calls);
        VECTOR_FREE(&thread->samples);
    }
    gpu->callers.count = 0;
    gpu->resumed_ns = 0;
    gpu_unfinished_end_image(&gpu->unfinished, image, &gpu->launches,
                             gpu->unfinished.calls.count > earlier_calls);
    gpu_launches_deinit(&gpu->launches);
    gpu_waits_deinit(&gpu->waits);
    gpu_paging_end_image(&gpu->paging);
    gpu_idle_end_image(&gpu->idle);
}
