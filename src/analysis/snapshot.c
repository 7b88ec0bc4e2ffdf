#include "analysis/snapshot.h"

static struct amount amount_shown(const struct snapshot *snapshot, const struct tally *tally)
{
    return snapshot->shows_all ? tally->all : watch_recent(snapshot->watch, tally);
}

DEFINE_ORDER(compare_rows, struct snapshot_row, UP(is_idle) ?: DOWN(shown.weight) ?: DOWN(all.weight) ?: DOWN(shown.count))

static void sum_functions(struct snapshot *snapshot, enum metric_id metric)
{
    struct call_tree *tree = &snapshot->trees[metric];
    call_tree_init(tree, &snapshot->watch->profile.frames);
    VECTOR_EACH(tally, &snapshot->watch->by_metric[metric].all) {
        struct trace_event event = {tally->kind, .name = tally->name, .api = tally->api,
                                    .stack = tally->stack};
        int64_t weight = amount_shown(snapshot, tally).weight;
        if (weight > 0)
            call_tree_add(tree, paths_of_event(&tree->paths, &event), (uint64_t)weight);
    }
    call_tree_finish(tree);
}

static void sum_kernels(struct snapshot *snapshot)
{
    VECTOR_EACH(tally, &snapshot->watch->kernels.all) {
        struct amount amount = amount_shown(snapshot, tally);
        amount_add(&snapshot->gpu, amount);
        if (amount.count)
            *VECTOR_ADD(&snapshot->kernels) = (struct snapshot_row){tally->name, .shown = amount};
    }
    VECTOR_SORT(&snapshot->kernels, compare_rows);
}

static void sum_waits(struct snapshot *snapshot)
{
    struct frames *frames = &snapshot->watch->profile.frames;
    struct string_pool *strings = &frames->recording->strings;
    struct map index = {0};
    VECTOR_EACH(tally, &snapshot->watch->waits.all) {
        struct amount amount = amount_shown(snapshot, tally);
        if (amount.weight <= 0)
            continue;
        AUTO_FREE char *site = site_name(frames, tally->stack, "", SITE_WITH_FUNCTION);
        struct snapshot_row key = {string_pool_add(strings, site),
                                   string_pool_add(strings, wait_kinds[tally->name].name),
                                   !tally->api};
        amount_add(&VECTOR_ENTRY(&snapshot->waits, &index, key.name,
                                 (uint64_t)key.kind << 1 | key.is_idle, key)
                        ->shown,
                   amount);
        snapshot->waited_ns += (uint64_t)amount.weight;
    }
    map_deinit(&index);
    VECTOR_KEEP(row, &snapshot->waits, (uint64_t)row->shown.weight >= snapshot->span_ns / 100);
    VECTOR_SORT(&snapshot->waits, compare_rows);
}

static void sum_memory(struct snapshot *snapshot)
{
    struct frames *frames = &snapshot->watch->profile.frames;
    struct map index = {0};
    VECTOR_EACH(tally, &snapshot->watch->memory.all) {
        struct amount recent = watch_recent(snapshot->watch, tally);
        if (!tally->all.count && !recent.count)
            continue;
        AUTO_FREE char *site = site_name(frames, tally->stack, "", SITE_WITH_FUNCTION);
        struct snapshot_row key = {string_pool_add(&frames->recording->strings, site), tally->name};
        struct snapshot_row *row = VECTOR_ENTRY(&snapshot->sites, &index, key.name, key.kind, key);
        amount_add(&row->recent, recent);
        amount_add(&row->all, tally->all);
        row->shown = snapshot->shows_all ? row->all : row->recent;
    }
    map_deinit(&index);
    VECTOR_SORT(&snapshot->sites, compare_rows);
    VECTOR_KEEP(row, &snapshot->sites, row->all.count > 0);
    VECTOR_EACH(row, &snapshot->sites)
        snapshot->held_bytes += (uint64_t)row->all.weight;
}

void snapshot_take(struct snapshot *snapshot, struct watch *watch, bool shows_all)
{
    *snapshot = (struct snapshot){watch, shows_all,
                                  GREATER(shows_all ? watch->now_ns : watch_window_ns(watch), 1)};
    METRICS_EACH(metric)
        if (watch_has_functions(metric))
            sum_functions(snapshot, metric);
    sum_waits(snapshot);
    sum_kernels(snapshot);
    sum_memory(snapshot);
}

void snapshot_deinit(struct snapshot *snapshot)
{
    METRICS_EACH(metric)
        call_tree_deinit(&snapshot->trees[metric]);
    VECTOR_FREE(&snapshot->waits);
    VECTOR_FREE(&snapshot->kernels);
    VECTOR_FREE(&snapshot->sites);
}
