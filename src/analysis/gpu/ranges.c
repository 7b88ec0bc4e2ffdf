/* Ranges may overlap in any way, and GPU times are reported late. So GPU time is summed for each
 * struct range_period, and a range's time is the difference of two prefix sums. */
#include "analysis/gpu/ranges.h"

void gpu_ranges_deinit(struct gpu_ranges *ranges)
{
    VECTOR_FREE(&ranges->rows);
    VECTOR_FREE(&ranges->open);
    VECTOR_FREE(&ranges->free);
    VECTOR_FREE(&ranges->periods);
    VECTOR_FREE(&ranges->covers);
    VECTOR_FREE(&ranges->threads);
    map_deinit(&ranges->row_index);
    map_deinit(&ranges->open_index);
    map_deinit(&ranges->cover_index);
}

static uint32_t count_row(struct gpu_ranges *ranges, const struct event *event, bool selected)
{
    uint32_t number =
        map_intern(&ranges->row_index, (uint64_t)event->range.name << 32 | event->range.domain,
                   event->kind, ranges->rows.count + 1);
    if (number > ranges->rows.count)
        *VECTOR_ADD(&ranges->rows) = (struct range_row){.name = event->range.name,
                                                        .domain = event->range.domain,
                                                        .stack = event->range.stack,
                                                        .is_mark = event->kind == EVENT_MARK};
    ranges->rows.items[number - 1].count += selected;
    return number;
}

/* Opens (+1) or closes (-1) a range. Ranges of one name share a cover if they nest, so that time
 * counts once, or if no launch comes between them. */
static void change_cover(struct gpu_ranges *ranges, const struct open_range *range, int change)
{
    struct thread_ranges *thread = &ranges->threads.items[range->thread];
    uint32_t number = map_get(&ranges->cover_index, range->thread, range->row);
    struct range_cover *cover = number ? &ranges->covers.items[number - 1] : NULL;
    if (!cover || (!cover->open && cover->last != thread->period)) {
        cover = VECTOR_ADD(&ranges->covers);
        *cover = (struct range_cover){range->row, range->thread, .first = thread->period};
        map_remove(&ranges->cover_index, range->thread, range->row);
        map_intern(&ranges->cover_index, range->thread, range->row, ranges->covers.count);
    }
    cover->open += change;
    cover->last = thread->period;
    thread->open += change;
    thread->has_changed = true;
}

static void begin_range(struct gpu_ranges *ranges, const struct event *event, bool selected)
{
    VECTOR_EXTEND(&ranges->threads, (size_t)event->thread + 1);
    size_t number =
        ranges->free.count ? ranges->free.items[--ranges->free.count] : ranges->open.count + 1;
    VECTOR_EXTEND(&ranges->open, number);
    struct open_range *range = &ranges->open.items[number - 1];
    *range = (struct open_range){event->time_ns, count_row(ranges, event, selected), event->thread,
                                 selected};
    map_intern(&ranges->open_index, event->image, event->range.id, number);
    change_cover(ranges, range, 1);
}

static void end_range(struct gpu_ranges *ranges, const struct event *event)
{
    uint32_t number = map_remove(&ranges->open_index, event->image, event->range.id);
    if (!number)
        return;
    const struct open_range *range = &ranges->open.items[number - 1];
    if (range->selected) {
        ranges->rows.items[range->row - 1].ended++;
        ranges->rows.items[range->row - 1].total_ns += event->time_ns - range->start_ns;
    }
    change_cover(ranges, range, -1);
    *VECTOR_ADD(&ranges->free) = number;
}

void gpu_ranges_observe(struct gpu_ranges *ranges, const struct event *event, bool selected)
{
    if (event->kind == EVENT_MARK)
        count_row(ranges, event, selected);
    else if (event->kind == EVENT_RANGE_BEGIN)
        begin_range(ranges, event, selected);
    else
        end_range(ranges, event);
}

uint32_t gpu_ranges_around(struct gpu_ranges *ranges, uint32_t thread_number)
{
    if (thread_number >= ranges->threads.count || !ranges->threads.items[thread_number].open)
        return 0;
    struct thread_ranges *thread = &ranges->threads.items[thread_number];
    if (thread->has_changed) {
        VECTOR_ADD(&ranges->periods)->previous = thread->period;
        thread->period = (uint32_t)ranges->periods.count;
        thread->has_changed = false;
    }
    return thread->period;
}

void gpu_ranges_charge(struct gpu_ranges *ranges, uint32_t period, uint64_t ns)
{
    if (!period)
        return;
    ranges->periods.items[period - 1].activities++;
    ranges->periods.items[period - 1].gpu_ns += ns;
}

static struct range_period period_at(const struct gpu_ranges *ranges, uint32_t period)
{
    return period ? ranges->periods.items[period - 1] : (struct range_period){0};
}

DEFINE_ORDER(compare_rows, struct range_row,
             COMPARE(GREATER(b->total_ns, b->gpu_ns), GREATER(a->total_ns, a->gpu_ns)) ?: UP(name))

void gpu_ranges_finish(struct gpu_ranges *ranges)
{
    VECTOR_EACH(period, &ranges->periods) {
        period->activities += period_at(ranges, period->previous).activities;
        period->gpu_ns += period_at(ranges, period->previous).gpu_ns;
    }
    VECTOR_EACH(cover, &ranges->covers) {
        struct range_period first = period_at(ranges, cover->first);
        struct range_period last = period_at(
            ranges, cover->open ? ranges->threads.items[cover->thread].period : cover->last);
        ranges->rows.items[cover->row - 1].activities += last.activities - first.activities;
        ranges->rows.items[cover->row - 1].gpu_ns += last.gpu_ns - first.gpu_ns;
    }
    VECTOR_KEEP(row, &ranges->rows, row->count || row->activities);
    VECTOR_SORT(&ranges->rows, compare_rows);
}
