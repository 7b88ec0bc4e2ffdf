#include "profile/gpu_ranges.h"

/* Of a thread. Beyond this, the oldest is taken for one that will never end. */
#define MOST_OPEN 1024

void gpu_ranges_deinit(struct gpu_ranges *ranges)
{
    VECTOR_EACH(thread, &ranges->threads)
        VECTOR_FREE(&thread->open);
    VECTOR_FREE(&ranges->threads);
    VECTOR_FREE(&ranges->rows);
    VECTOR_FREE(&ranges->sets);
    map_deinit(&ranges->row_index);
    map_deinit(&ranges->set_index);
    map_deinit(&ranges->owners);
}

static uint32_t count_row(struct gpu_ranges *ranges, const struct event *event, bool selected)
{
    const uint64_t *fields = event->fields;
    uint32_t number = map_intern(&ranges->row_index, fields[SPAN_NAME] << 32 | fields[SPAN_DETAIL],
                                 event->kind, ranges->rows.count + 1);
    if (number > ranges->rows.count)
        *VECTOR_ADD(&ranges->rows) = (struct range_row){.name = (uint32_t)fields[SPAN_NAME],
                                                        .domain = (uint32_t)fields[SPAN_DETAIL],
                                                        .stack = (uint32_t)fields[SPAN_STACK],
                                                        .is_mark = event->kind == RECORD_MARK};
    ranges->rows.items[number - 1].count += selected;
    return number;
}

static void close_range(struct thread_ranges *thread, size_t at)
{
    struct open_range *range = &thread->open.items[at];
    memmove(range, range + 1, (--thread->open.count - at) * sizeof *range);
    thread->set = 0;
}

static void begin_range(struct gpu_ranges *ranges, const struct event *event, bool selected)
{
    VECTOR_EXTEND(&ranges->threads, (size_t)event->thread + 1);
    struct thread_ranges *thread = &ranges->threads.items[event->thread];
    if (thread->open.count == MOST_OPEN) {
        map_remove(&ranges->owners, event->image, thread->open.items[0].id);
        close_range(thread, 0);
    }
    uint64_t id = event->fields[SPAN_ID];
    uint32_t row = count_row(ranges, event, selected);
    *VECTOR_ADD(&thread->open) = (struct open_range){id, event->time_ns, row, selected};
    thread->set = 0;
    map_intern(&ranges->owners, event->image, id, (size_t)event->thread + 1);
}

static void end_range(struct gpu_ranges *ranges, const struct event *event)
{
    uint64_t id = event->fields[SPAN_END_ID];
    uint32_t owner = map_remove(&ranges->owners, event->image, id);
    struct thread_ranges *thread = owner ? &ranges->threads.items[owner - 1] : NULL;
    for (size_t at = thread ? thread->open.count : 0; at--;) {
        const struct open_range *range = &thread->open.items[at];
        if (range->id != id)
            continue;
        if (range->selected) {
            ranges->rows.items[range->row - 1].ended++;
            ranges->rows.items[range->row - 1].total_ns += event->time_ns - range->start_ns;
        }
        close_range(thread, at);
        return;
    }
}

void gpu_ranges_observe(struct gpu_ranges *ranges, const struct event *event, bool selected)
{
    if (event->kind == RECORD_MARK)
        count_row(ranges, event, selected);
    else if (event->kind == RECORD_SPAN_BEGIN)
        begin_range(ranges, event, selected);
    else if (event->kind == RECORD_SPAN_END)
        end_range(ranges, event);
}

/* A range within another of its name counts once. */
static uint32_t widen(struct gpu_ranges *ranges, uint32_t outer, uint32_t row)
{
    uint32_t set = map_get(&ranges->set_index, outer, row);
    if (set)
        return set;
    for (set = outer; set && ranges->sets.items[set - 1].row != row;)
        set = ranges->sets.items[set - 1].outer;
    if (!set)
        *VECTOR_ADD(&ranges->sets) = (struct range_set){outer, row};
    return map_intern(&ranges->set_index, outer, row, set ? outer : ranges->sets.count);
}

uint32_t gpu_ranges_around(struct gpu_ranges *ranges, uint32_t thread_number)
{
    if (thread_number >= ranges->threads.count)
        return 0;
    struct thread_ranges *thread = &ranges->threads.items[thread_number];
    if (!thread->set)
        VECTOR_EACH(range, &thread->open)
            thread->set = widen(ranges, thread->set, range->row);
    return thread->set;
}

void gpu_ranges_charge(struct gpu_ranges *ranges, uint32_t set, uint64_t ns)
{
    if (!set)
        return;
    ranges->sets.items[set - 1].activities++;
    ranges->sets.items[set - 1].gpu_ns += ns;
}

static int compare_rows(const void *left, const void *right)
{
    const struct range_row *a = left;
    const struct range_row *b = right;
    uint64_t a_ns = GREATER(a->total_ns, a->gpu_ns);
    uint64_t b_ns = GREATER(b->total_ns, b->gpu_ns);
    return a_ns != b_ns ? COMPARE(b_ns, a_ns) : COMPARE(a->name, b->name);
}

void gpu_ranges_finish(struct gpu_ranges *ranges)
{
    for (size_t i = ranges->sets.count; i--;) {
        const struct range_set *set = &ranges->sets.items[i];
        ranges->rows.items[set->row - 1].activities += set->activities;
        ranges->rows.items[set->row - 1].gpu_ns += set->gpu_ns;
        if (set->outer) {
            ranges->sets.items[set->outer - 1].activities += set->activities;
            ranges->sets.items[set->outer - 1].gpu_ns += set->gpu_ns;
        }
    }
    size_t kept = 0;
    VECTOR_EACH(row, &ranges->rows)
        if (row->count || row->activities)
            ranges->rows.items[kept++] = *row;
    ranges->rows.count = kept;
    VECTOR_SORT(&ranges->rows, compare_rows);
}
