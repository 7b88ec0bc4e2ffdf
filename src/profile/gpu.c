/* A launch is counted when the host makes it, and timed when the device reports it. After a
 * SIGKILL the last ones are known but have no time. */
#include "profile/gpu.h"

#include "base/text.h"
#include "symbols/demangle.h"

#define FILTERED_OUT UINT32_MAX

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
    VECTOR_FREE(&gpu->calls);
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

static void end_call(struct gpu_profile *gpu, struct open_call *call, const struct event *event)
{
    if (call->launched && event->fields[SPAN_END_FLAGS] & SPAN_NOT_LAUNCHED) {
        uint32_t number = map_remove(&gpu->launches, event->image, call->correlation);
        if (number && number != FILTERED_OUT)
            gpu->activities.rows.items[number - 1].calls--;
    }
    if (call->open && call->selected)
        add_time(&gpu->api, map_get(&gpu->api.index, call->name, 0),
                 event->time_ns - call->start_ns)
            ->failed += event->fields[SPAN_END_RESULT] != 0;
    *call = (struct open_call){0};
}

static void observe_activity(struct gpu_profile *gpu, const struct event *event)
{
    const uint64_t *fields = event->fields;
    uint32_t number = fields[ACTIVITY_KIND] == ACTIVITY_KERNEL
                          ? map_remove(&gpu->launches, event->image, fields[ACTIVITY_CORRELATION])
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

static bool is_gpu_domain(uint64_t domain)
{
    return domain == DOMAIN_CUDA || domain == DOMAIN_OPENCL;
}

void gpu_observe(struct gpu_profile *gpu, const struct event *event, bool selected)
{
    const uint64_t *fields = event->fields;
    VECTOR_EXTEND(&gpu->calls, (size_t)event->thread + 1);
    struct open_call *call = &gpu->calls.items[event->thread];
    if (event->kind == RECORD_SPAN_BEGIN && is_gpu_domain(fields[SPAN_DOMAIN])) {
        *call = (struct open_call){
            .open = true,
            .selected = selected,
            .name = (uint32_t)fields[SPAN_NAME],
            .stack = (uint32_t)fields[SPAN_STACK],
            .start_ns = event->time_ns,
        };
        if (selected)
            count_call(&gpu->api, call->name, call);
    } else if (event->kind == RECORD_SPAN_END && is_gpu_domain(fields[SPAN_END_DOMAIN])) {
        end_call(gpu, call, event);
    } else if (event->kind == RECORD_LAUNCH) {
        call->launched = true;
        call->correlation = fields[LAUNCH_CORRELATION];
        map_intern(&gpu->launches, event->image, call->correlation,
                   selected ? count_call(&gpu->activities, fields[LAUNCH_NAME], call)
                            : FILTERED_OUT);
    } else if (event->kind == RECORD_ACTIVITY) {
        observe_activity(gpu, event);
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

void gpu_finish(struct gpu_profile *gpu, const struct recording *recording)
{
    finish_table(&gpu->activities, recording);
    finish_table(&gpu->api, recording);
}

#define STUB_MARK "__device_stub_"

/* The runtime may be linked into the program, so its frames are also known by name. */
static bool is_runtime(const struct function *function, const char *api)
{
    static const char *const libraries[] = {"libcupti", "libcuda.so", "libcudart"};
    const char *module = text_basename(function->module ? function->module : "");
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (text_starts_with(module, libraries[i]))
            return true;
    return strcmp(function->name, api) == 0 || strstr(function->name, STUB_MARK) ||
           text_starts_with(function->name, "libcudart_static_") ||
           text_starts_with(function->name, "__cudart");
}

/* The runtime's entry points and their C++ wrappers, and the host function that the compiler makes
 * for a kernel, which calls a stub named after it. */
static bool is_entry(const struct frames *frames, const struct frame *frame)
{
    const char *name = frames_function(frames, frame->function)->name;
    const char *callee = frames_function(frames, frame[-1].function)->name;
    if (text_starts_with(name + strspn(name, "_"), "cuda"))
        return !frame->file || text_ends_with(frame->file, ".h");
    AUTO_FREE char *plain = alloc_printf("%.*s", (int)strcspn(name, "<"), name);
    const char *scope_end = strrchr(plain, ':');
    return strstr(callee, STUB_MARK) && strstr(callee, scope_end ? scope_end + 1 : plain);
}

void gpu_row_frames(const struct gpu_row *row, struct frames *frames, frame_list *list)
{
    const char *api = recording_text(frames->recording, row->api);
    frames_of_stack(frames, row->stack, false, list);
    size_t caller = 0;
    for (size_t i = 0; i < list->count; i++)
        if (is_runtime(frames_function(frames, list->items[i].function), api) ||
            (i && i == caller && is_entry(frames, &list->items[i])))
            caller = i + 1;
    if (!caller)
        return;
    list->count -= caller;
    memmove(list->items, list->items + caller, list->count * sizeof *list->items);
}
