#include "analysis/gpu/collectives.h"

#include "base/text.h"

struct collective_call {
    uint32_t name;
    uint32_t stack;
    bool selected;
    bool needs_all_ranks;
    uint64_t range;
    uint64_t time_ns;
    uint64_t group;
    uint64_t bytes;
    uint64_t gpu_ns;
};

/* One collective, over all ranks. */
struct meeting {
    uint32_t ranks;
    uint32_t last_rank;
    uint32_t stack; /* of that rank */
    uint64_t least_ns;
    uint64_t total_ns;
};

void collectives_deinit(struct collectives *collectives)
{
    VECTOR_FREE(&collectives->rows);
    VECTOR_FREE(&collectives->late);
    VECTOR_FREE(&collectives->meetings);
    VECTOR_FREE(&collectives->calls);
    VECTOR_FREE(&collectives->last_calls);
    VECTOR_FREE(&collectives->progress);
    map_deinit(&collectives->progress_index);
    map_deinit(&collectives->row_index);
    map_deinit(&collectives->meeting_index);
}

static uint32_t last_call_of(const struct collectives *collectives, uint32_t thread)
{
    return thread < collectives->last_calls.count ? collectives->last_calls.items[thread] : 0;
}

void collectives_observe(struct collectives *collectives, const struct recording *recording,
                         const struct event *event, bool selected)
{
    /* The root of a broadcast, or a sender, may finish before the others have begun. */
    static const char *const of_all[] = {"ncclAll", "ncclReduceScatter", NULL};
    static const char *const of_some[] = {"ncclBroadcast", "ncclBcast",  "ncclReduce",  "ncclSend",
                                          "ncclRecv",      "ncclGather", "ncclScatter", NULL};
    uint32_t last = last_call_of(collectives, event->thread);
    if (event->kind == EVENT_RANGE_END && last &&
        collectives->calls.items[last - 1].range == event->range.id) {
        collectives->calls.items[last - 1].bytes = event->range.bytes;
        collectives->calls.items[last - 1].group = event->range.group;
    }
    if (event->kind != EVENT_RANGE_BEGIN ||
        !text_equals(recording_text(recording, event->range.domain), "NCCL"))
        return;
    const char *name = recording_text(recording, event->range.name);
    bool needs_all_ranks = text_starts_with_any(name, of_all);
    if (!needs_all_ranks && !text_starts_with_any(name, of_some))
        return;
    *VECTOR_ADD(&collectives->calls) =
        (struct collective_call){event->range.name, event->range.stack, selected,
                                 needs_all_ranks,   event->range.id,    event->time_ns};
    VECTOR_EXTEND(&collectives->last_calls, (size_t)event->thread + 1);
    collectives->last_calls.items[event->thread] = (uint32_t)collectives->calls.count;
}

/* The calls of a group share one kernel, which is launched after the last of them. */
uint32_t collectives_meet_launch(const struct collectives *collectives,
                                 const struct recording *recording, const struct event *event)
{
    uint32_t last = last_call_of(collectives, event->thread);
    return last && strstr(recording_text(recording, event->launch.name), "nccl") ? last : 0;
}

void collectives_charge(struct collectives *collectives, uint32_t call, uint64_t ns)
{
    if (call)
        collectives->calls.items[call - 1].gpu_ns += ns;
}

static void meet(struct collectives *collectives, const struct collective_call *call,
                 uint64_t number, uint32_t rank)
{
    struct meeting *meeting = VECTOR_ENTRY(&collectives->meetings, &collectives->meeting_index,
                                           call->group, number, (struct meeting){0});
    if (!meeting->ranks++ || call->gpu_ns < meeting->least_ns) {
        meeting->least_ns = call->gpu_ns;
        meeting->last_rank = rank;
        meeting->stack = call->stack;
    }
    meeting->total_ns += call->gpu_ns;
}

void collectives_end_image(struct collectives *collectives, const struct image *image)
{
    AUTO_FREE uint64_t *counts = alloc_zeroed(collectives->calls.count + 2, sizeof *counts);
    struct map groups = {0};
    VECTOR_EACH(call, &collectives->calls) {
        uint64_t number = counts[map_intern(&groups, call->group, 0, groups.count + 1)] +=
            call->needs_all_ranks;
        if (call->needs_all_ranks && image->header.ranks)
            *VECTOR_ENTRY(&collectives->progress, &collectives->progress_index, call->group,
                          image->header.rank, (struct rank_progress){0}) = (struct rank_progress){
                image->header.rank, call->stack, call->group, number, call->time_ns};
        if (!call->selected)
            continue;
        struct collective_row *row =
            VECTOR_ENTRY(&collectives->rows, &collectives->row_index, call->name, call->stack,
                         (struct collective_row){call->name, call->stack});
        row->calls++;
        row->bytes += call->bytes;
        row->gpu_ns += call->gpu_ns;
        if (call->needs_all_ranks && call->gpu_ns && image->header.ranks)
            meet(collectives, call, number, image->header.rank);
    }
    map_deinit(&groups);
    VECTOR_FREE(&collectives->calls);
    VECTOR_FREE(&collectives->last_calls);
}

DEFINE_ORDER(compare_rows, struct collective_row, DOWN(gpu_ns) ?: UP(name) ?: UP(stack))

DEFINE_ORDER(compare_ranks, struct late_rank, DOWN(ns) ?: UP(rank))

void collectives_finish(struct collectives *collectives)
{
    struct map index = {0};
    VECTOR_EACH(meeting, &collectives->meetings) {
        if (meeting->ranks < 2)
            continue;
        struct late_rank *late = VECTOR_ENTRY(&collectives->late, &index, meeting->last_rank, 0,
                                              (struct late_rank){meeting->last_rank});
        uint64_t ns =
            (meeting->total_ns - meeting->ranks * meeting->least_ns) / (meeting->ranks - 1);
        if (ns >= late->longest_ns) {
            late->longest_ns = ns;
            late->stack = meeting->stack;
        }
        late->count++;
        late->ns += ns;
        collectives->matched++;
    }
    map_deinit(&index);
    VECTOR_SORT(&collectives->rows, compare_rows);
    VECTOR_SORT(&collectives->late, compare_ranks);
}
