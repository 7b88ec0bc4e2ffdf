/* The tables of CPU time: by the user's own lines, and by function. */
#include "base/text.h"
#include "views/text/sections.h"

#define LEAST_PER_MILLE 5
#define NOTABLE_LIBRARY_PERCENT 10

enum {
    SELF,
    SYSTEM,
    TOTAL
};

static bool is_too_small(const struct page *page, const struct table *table, uint64_t ns,
                         uint64_t all)
{
    return table->cells.count && (ns < all / 1000 * LEAST_PER_MILLE || text_is_tiny(page, ns, all));
}

/* Skipped if little time is in libraries, since the hot functions then say the same. */
void text_hot_spots(const struct page *page, struct profile *profile, size_t most)
{
    static const struct column columns[] = {
        {.heading = "share"},
        {.heading = "time"},
        {.heading = "function", .is_text = true},
        {.heading = "line", .is_text = true, .is_dim = true},
        {.heading = "calling", .is_text = true},
    };
    const struct hot_spots *spots = &profile->hot_spots;
    uint64_t all = cpu_total_ns(&profile->cpu);
    if (!spots->library_ns || spots->library_ns < all / 100 * NOTABLE_LIBRARY_PERCENT)
        return;
    struct rows rows = {0};
    VECTOR_EACH(spot, &spots->all) {
        if (!spot->path)
            continue;
        const struct frame *frame = paths_frame(&profile->cpu.tree.paths, spot->path);
        const struct function *function = frames_function(&profile->frames, frame->function);
        AUTO_FREE char *line = frame_is_users(frame)
                                   ? frame_location(frame->file, frame->line, function->module)
                                   : alloc_printf("%s", function_home(function));
        AUTO_FREE char *callee = alloc_printf(
            "%s%s%s", spot->callee ? frames_short_name(&profile->frames, spot->callee) : "",
            spot->callee && spot->is_start_up ? " " : "", spot->is_start_up ? "(start-up)" : "");
        ROWS_AT(&rows, spot, frames_short_name(&profile->frames, frame->function), line, callee)
            ->sums[SELF] += spot->ns;
    }
    rows_sort(&rows);
    struct table table = TABLE_OF(columns);
    ROWS_EACH(row, &rows, most) {
        if (is_too_small(page, &table, row->sums[SELF], all))
            break;
        table_cell(&table, "%s", figure_share(row->sums[SELF], all).text);
        table_cell(&table, "%s", figure_time(row->sums[SELF]).text);
        for (size_t i = 0; i < ROW_LABELS; i++)
            table_cell(&table, "%s", row->labels[i]);
    }
    table_show(&table, page, rows.all.count,
               "Hot lines, with the time of their calls into libraries");
    rows_deinit(&rows);
}

/* A library's function is placed at the user's line that led to it. The caller frees the result. */
static char *place_of(struct profile *profile, const struct function_cost *cost)
{
    const struct function *function = frames_function(&profile->frames, cost->function);
    uint32_t own = profile->hot_spots.own_paths.items[cost->function];
    if (own) {
        const struct frame *frame = paths_frame(&profile->cpu.tree.paths, own);
        AUTO_FREE char *line = frame_location(frame->file, frame->line, NULL);
        return alloc_printf("via %s", line);
    }
    return cost->is_users ? frame_location(cost->file, cost->line, function->module)
                          : alloc_printf("%s", function_home(function));
}

static void add_function(struct rows *rows, struct profile *profile,
                         const struct function_cost *cost)
{
    struct frames *frames = &profile->frames;
    bool tells_outer = cost->inlined_in && !profile->hot_spots.own_paths.items[cost->function];
    AUTO_FREE char *name = alloc_printf(
        "%s%s%s", frames_short_name(frames, cost->function), tells_outer ? ", inlined in " : "",
        tells_outer ? frames_short_name(frames, cost->inlined_in) : "");
    AUTO_FREE char *place = place_of(profile, cost);
    struct row *row = ROWS_AT(rows, cost, name, place);
    row->sums[SELF] += cost->self;
    row->sums[SYSTEM] += profile->cpu.function_system_ns.items[cost->function];
    /* One of the merged functions may call another, so their totals cannot be added. */
    row->sums[TOTAL] = GREATER(GREATER(row->sums[TOTAL], cost->total), row->sums[SELF]);
}

void text_hot_functions(const struct page *page, struct profile *profile, size_t most)
{
    static const struct column columns[] = {
        {.heading = "self"},
        {.heading = "time", .is_optional = true},
        {.heading = "kernel", .is_optional = true},
        {.heading = "total"},
        {.heading = "function", .is_text = true},
        {.heading = "hottest line", .is_text = true, .is_dim = true},
    };
    const struct cpu_profile *cpu = &profile->cpu;
    uint64_t all = cpu_total_ns(cpu);
    bool tells_system = text_tells_system_time(cpu);
    struct rows rows = {0};
    for (size_t i = 0; cpu->samples && i < cpu->tree.with_own_cost; i++)
        add_function(&rows, profile, &cpu->tree.functions.items[i]);
    rows_sort(&rows);
    struct table table = TABLE_OF(columns);
    ROWS_EACH(row, &rows, most) {
        if (is_too_small(page, &table, row->sums[SELF], all))
            break;
        table_cell(&table, "%s", figure_share(row->sums[SELF], all).text);
        table_cell(&table, "%s", figure_time(row->sums[SELF]).text);
        table_cell(&table, "%s",
                   row->sums[SYSTEM] && tells_system ? figure_share(row->sums[SYSTEM], all).text
                                                     : "");
        table_cell(&table, "%s", figure_share(row->sums[TOTAL], all).text);
        table_cell(&table, "%s", row->labels[0]);
        table_cell(&table, "%s", row->labels[1]);
    }
    table_show(&table, page, rows.all.count, "Hot functions");
    rows_deinit(&rows);
}
