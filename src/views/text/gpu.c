/* The tables of GPU activities and API calls. */
#include "base/text.h"
#include "views/text/sections.h"

#define MOST_ROWS 15

static void add_site(struct table *table, struct profile *profile, const struct gpu_row *row)
{
    AUTO_FREE char *site = site_name(&profile->frames, row->stack,
                                     recording_text(profile->recording, row->api), SITE_LINE);
    table_cell(table, "%s", site);
}

static void add_row(struct table *table, struct profile *profile, const struct gpu_table *rows,
                    const struct gpu_row *row)
{
    const char *none = "-";
    table_cell(table, "%s", row->timed ? figure_share(row->total_ns, rows->total_ns).text : none);
    table_cell(table, "%s", row->timed ? figure_time(row->total_ns).text : none);
    table_cell(table, "%s", figure_count(row->calls).text);
    table_cell(table, "%s", row->timed ? figure_time(row->total_ns / row->timed).text : none);
    table_cell(table, "%s", row->timed ? figure_time(row->min_ns).text : none);
    table_cell(table, "%s", row->timed ? figure_time(row->max_ns).text : none);

    const char *untimed = rows == &profile->gpu.api ? "unfinished" : "untimed";
    AUTO_FREE char *missing =
        alloc_printf(" [%s %s]", figure_count(row->calls - row->timed).text, untimed);
    AUTO_FREE char *failed = alloc_printf(" [%s failed]", figure_count(row->failed).text);
    table_cell(table, "%s%s%s", row->name, row->calls > row->timed ? missing : "",
               row->failed ? failed : "");
    add_site(table, profile, row);
}

static void print_table(const struct page *page, struct profile *profile, const char *title,
                        const struct gpu_table *rows)
{
    static const struct column columns[] = {
        {.heading = "share"},
        {.heading = "time"},
        {.heading = "calls"},
        {.heading = "avg"},
        {.heading = "min", .is_optional = true},
        {.heading = "max", .is_optional = true},
        {.heading = "name", .is_text = true},
        {.heading = "first from", .is_text = true, .is_dim = true},
    };
    if (!rows->rows.count)
        return;
    struct table table = TABLE_OF(columns);
    size_t shown = LESSER(rows->rows.count, MOST_ROWS);
    for (size_t i = 0; i < shown; i++)
        add_row(&table, profile, rows, &rows->rows.items[i]);
    page_gap(page);
    page_paragraph(page, STYLE_BOLD, "", "%s: %s", title,
                   rows->total_ns ? figure_time(rows->total_ns).text : "none timed");
    table_finish(&table, page);
    page_remainder(page, rows->rows.count, shown, "--json");
}

/* GPU time by launch site. Skipped if each activity has one site, which its own row shows. */
static void print_work(const struct page *page, struct profile *profile)
{
    static const struct column columns[] = {
        {.heading = "share"},
        {.heading = "time"},
        {.heading = "calls"},
        {.heading = "name", .is_text = true},
        {.heading = "launched from", .is_text = true},
    };
    const struct gpu_profile *gpu = &profile->gpu;
    if (gpu->work.count <= gpu->activities.rows.count || !gpu->activities.total_ns)
        return;
    struct table table = TABLE_OF(columns);
    size_t shown = 0;
    for (; shown < LESSER(gpu->work.count, MOST_ROWS) && gpu->work.items[shown].timed; shown++) {
        const struct gpu_work *work = &gpu->work.items[shown];
        AUTO_FREE char *site =
            site_name(&profile->frames, work->stack, recording_text(profile->recording, work->api),
                      SITE_WITH_CALLER);
        table_cell(&table, "%s", figure_share(work->total_ns, gpu->activities.total_ns).text);
        table_cell(&table, "%s", figure_time(work->total_ns).text);
        table_cell(&table, "%s", figure_count(work->calls).text);
        table_cell(&table, "%s", work->name);
        table_cell(&table, "%s", site);
    }
    page_gap(page);
    page_paragraph(page, STYLE_BOLD, "", "GPU time by line of host code");
    table_finish(&table, page);
    page_remainder(page, gpu->work.count, shown, "--json");
}

void text_gpu_summary(const struct page *page, struct profile *profile)
{
    const struct gpu_table *activities = &profile->gpu.activities;
    if (!activities->total_ns)
        return;
    const struct gpu_row *longest = activities->rows.items;
    AUTO_FREE char *name = text_fit(longest->name, page->width / 2);
    page_gap(page);
    page_paragraph(page, STYLE_BOLD, "", "Longest on the GPU: %s, %s of %s", name,
                   figure_share(longest->total_ns, activities->total_ns).text,
                   figure_time(activities->total_ns).text);
}

void text_gpu_tables(const struct page *page, struct profile *profile)
{
    print_table(page, profile, "GPU activities", &profile->gpu.activities);
    print_work(page, profile);
    text_cuda_tables(page, profile);
    print_table(page, profile, "API calls", &profile->gpu.api);
}
