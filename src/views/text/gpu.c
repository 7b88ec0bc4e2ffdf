/* The tables of GPU activities and API calls. */
#include "base/text.h"
#include "views/text/sections.h"

#define NOTABLE_API_PERCENT 10

enum {
    TOTAL,
    CALLS,
    TIMED,
    FAILED,
    LEAST,
    MOST
};

/* An activity's place is the one that launched most of its time; a call's is its first. The caller
 * frees the result. */
static char *site_of(struct profile *profile, const struct gpu_table *table,
                     const struct gpu_row *row)
{
    const struct gpu_work *work =
        table == &profile->gpu.api ? NULL : gpu_costliest_work(&profile->gpu, row);
    return site_name(&profile->frames, work ? work->stack : row->stack,
                     recording_text(profile->recording, work ? work->api : row->api), SITE_LINE);
}

static void add_row(const struct page *page, struct table *table, struct profile *profile,
                    const struct gpu_table *source, const struct row *row)
{
    const char *none = "-";
    const uint64_t *sums = row->sums;
    table_cell(table, "%s", sums[TIMED] ? figure_share(sums[TOTAL], source->total_ns).text : none);
    table_cell(table, "%s", sums[TIMED] ? figure_time(sums[TOTAL]).text : none);
    table_cell(table, "%s", figure_count(sums[CALLS]).text);
    table_cell(table, "%s", sums[TIMED] ? figure_time(sums[TOTAL] / sums[TIMED]).text : none);
    table_cell(table, "%s",
               page->is_brief ? ""
               : sums[TIMED]  ? figure_time(sums[LEAST]).text
                              : none);
    table_cell(table, "%s",
               page->is_brief ? ""
               : sums[TIMED]  ? figure_time(sums[MOST]).text
                              : none);

    const char *untimed = source == &profile->gpu.api ? "unfinished" : "untimed";
    AUTO_FREE char *missing =
        alloc_printf(" [%s %s]", figure_count(sums[CALLS] - sums[TIMED]).text, untimed);
    AUTO_FREE char *failed = alloc_printf(" [%s failed]", figure_count(sums[FAILED]).text);
    table_cell(table, "%s%s%s", row->labels[0], sums[CALLS] > sums[TIMED] ? missing : "",
               sums[FAILED] ? failed : "");
    AUTO_FREE char *site = site_of(profile, source, row->first);
    table_cell(table, "%s", site);
}

static void print_table(const struct page *page, struct profile *profile, const char *title,
                        const struct gpu_table *source, size_t most)
{
    const struct column columns[] = {
        {.heading = "share"},
        {.heading = "time"},
        {.heading = "calls"},
        {.heading = "avg", .is_optional = true},
        {.heading = "min", .is_optional = true},
        {.heading = "max", .is_optional = true},
        {.heading = "name", .is_text = true},
        {.heading = source == &profile->gpu.api ? "first from" : "most from",
         .is_text = true,
         .is_dim = true},
    };
    struct rows rows = {0};
    VECTOR_EACH(part, &source->rows) {
        uint64_t *sums = ROWS_AT(&rows, part, frames_shorten(&profile->frames, part->name))->sums;
        if (part->timed)
            sums[LEAST] = sums[TIMED] ? LESSER(sums[LEAST], part->min_ns) : part->min_ns;
        sums[MOST] = GREATER(sums[MOST], part->max_ns);
        sums[TOTAL] += part->total_ns;
        sums[CALLS] += part->calls;
        sums[TIMED] += part->timed;
        sums[FAILED] += part->failed;
    }
    rows_sort(&rows);
    struct table table = TABLE_OF(columns);
    ROWS_EACH(row, &rows, most)
        if (row->sums[CALLS] > row->sums[TIMED] ||
            !text_is_tiny(page, row->sums[TOTAL], source->total_ns))
            add_row(page, &table, profile, source, row);
    table_show(&table, page, rows.all.count, "%s: %s", title,
               source->total_ns ? figure_time(source->total_ns).text : "none timed");
    rows_deinit(&rows);
}

void text_gpu_activities(const struct page *page, struct profile *profile, size_t most)
{
    print_table(page, profile, "GPU activities", &profile->gpu.activities, most);
}

void text_api_calls(const struct page *page, struct profile *profile, size_t most)
{
    const struct gpu_table *api = &profile->gpu.api;
    uint64_t span_ns =
        profile->gpu.idle.span_ns ? profile->gpu.idle.span_ns : profile_end_ns(profile);
    if (!page->is_brief || api->total_ns >= span_ns / 100 * NOTABLE_API_PERCENT)
        print_table(page, profile, "API calls", api, most);
}

/* Skipped if each activity has one site, which its own row shows. */
void text_gpu_lines(const struct page *page, struct profile *profile, size_t most)
{
    static const struct column columns[] = {
        {.heading = "share"},
        {.heading = "time"},
        {.heading = "calls"},
        {.heading = "name", .is_text = true},
        {.heading = "launched from", .is_text = true},
    };
    const struct gpu_profile *gpu = &profile->gpu;
    if (gpu->work.count <= gpu->activities.rows.count)
        return;
    struct rows rows = {0};
    VECTOR_EACH(work, &gpu->work) {
        AUTO_FREE char *site =
            site_name(&profile->frames, work->stack, recording_text(profile->recording, work->api),
                      SITE_WITH_CALLER);
        struct row *row = ROWS_AT(&rows, work, frames_shorten(&profile->frames, work->name), site);
        row->sums[TOTAL] += work->total_ns;
        row->sums[CALLS] += work->calls;
    }
    rows_sort(&rows);
    struct table table = TABLE_OF(columns);
    ROWS_EACH(row, &rows, most) {
        if (!row->sums[TOTAL])
            break;
        table_cell(&table, "%s", figure_share(row->sums[TOTAL], gpu->activities.total_ns).text);
        table_cell(&table, "%s", figure_time(row->sums[TOTAL]).text);
        table_cell(&table, "%s", figure_count(row->sums[CALLS]).text);
        table_cell(&table, "%s", row->labels[0]);
        table_cell(&table, "%s", row->labels[1]);
    }
    table_show(&table, page, rows.all.count, "GPU time by line of host code");
    rows_deinit(&rows);
}
