/* The page's tables of kernels, API calls and leaks. */
#include "views/html/parts.h"
#include "views/text/sections.h"

/* An activity's row links to the stack whose launches took the most GPU time. */
static uint32_t path_of_row(struct html *html, const struct gpu_table *table,
                            const struct gpu_row *row)
{
    const struct gpu_profile *gpu = &html->profile->gpu;
    if (table == &gpu->api)
        return paths_of_site(&html->paths, row->stack, row->api);
    VECTOR_EACH(work, &gpu->work)
        if (work->symbol == row->symbol)
            return paths_of_activity(&html->paths, work->stack, work->api, work->symbol);
    return 0;
}

static uint32_t path_of_leak(struct html *html, const struct leak *leak)
{
    return paths_of_memory(&html->paths, leak->held.stack, leak->held.kind);
}

void html_make_table_paths(struct html *html)
{
    const struct gpu_profile *gpu = &html->profile->gpu;
    const struct verdicts *verdicts = &html->profile->ledger.verdicts;
    for (size_t i = 0; i < MOST_TABLE_ROWS; i++) {
        if (i < verdicts->leaks.count)
            path_of_leak(html, &verdicts->leaks.items[i]);
        if (i < gpu->activities.rows.count)
            path_of_row(html, &gpu->activities, &gpu->activities.rows.items[i]);
        if (i < gpu->api.rows.count)
            path_of_row(html, &gpu->api, &gpu->api.rows.items[i]);
    }
}

/* The number of frames from the root to the site. */
static size_t site_depth(struct html *html, uint32_t stack)
{
    frame_list list = {0};
    site_frames(&html->profile->frames, stack, "", &list);
    size_t depth = list.count - site_index(&html->profile->frames, &list);
    VECTOR_FREE(&list);
    return depth;
}

static void write_shape(struct html *html, const struct gpu_row *row)
{
    const struct kernel_shape *shape = row->shapes.items;
    AUTO_FREE char *text =
        shape ? alloc_printf(
                    "grid %u x %u x %u, block %u x %u x %u, %u registers, %s shared%s",
                    shape->grid[0], shape->grid[1], shape->grid[2], shape->block[0],
                    shape->block[1], shape->block[2], shape->registers,
                    figure_bytes((uint64_t)shape->static_shared + shape->dynamic_shared).text,
                    row->shapes.count > 1 ? ", and other shapes" : "")
              : NULL;
    json_string(&html->json, "shape", text ? text : "");
}

static void write_gpu_table(struct html *html, const char *key, const struct gpu_table *table)
{
    struct json *json = &html->json;
    json_begin_array(json, key);
    for (size_t i = 0; i < LESSER(table->rows.count, html_allowance(html, MOST_TABLE_ROWS)); i++) {
        const struct gpu_row *row = &table->rows.items[i];
        AUTO_FREE char *site =
            site_name(&html->profile->frames, row->stack,
                      recording_text(html->profile->recording, row->api), SITE_LINE);
        json_begin_object(json, NULL);
        html_write_name(html, "name", row->name);
        json_integer(json, "calls", row->calls);
        json_integer(json, "timed", row->timed);
        json_integer(json, "failed", row->failed);
        json_integer(json, "total", row->total_ns);
        json_integer(json, "least", row->min_ns);
        json_integer(json, "most", row->max_ns);
        json_integer(json, "bytes", row->bytes);
        write_shape(html, row);
        html_write_name(html, "site", site);
        html_write_path(html, "path", path_of_row(html, table, row));
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_leak(struct html *html, const struct leak *leak)
{
    struct json *json = &html->json;
    struct profile *profile = html->profile;
    AUTO_FREE char *test = text_short_test(profile, leak->blamed);
    AUTO_FREE char *site = site_name(&profile->frames, leak->held.stack, "", SITE_WITH_FUNCTION);
    AUTO_FREE char *process = text_process(profile, leak->image);
    json_begin_object(json, NULL);
    json_string(json, "severity", severity_name(leak->severity));
    html_write_name(html, "kind", recording_text(profile->recording, leak->held.kind));
    json_integer(json, "count", leak->held.count);
    json_integer(json, "bytes", leak->held.bytes + leak->kept_bytes);
    html_write_name(html, "test", test);
    html_write_name(html, "site", site);
    json_string(json, "process", process);
    html_write_path(html, "path", path_of_leak(html, leak));
    json_integer(json, "depth", site_depth(html, leak->held.stack));
    json_end_object(json);
}

void html_write_tables(struct html *html)
{
    const struct verdicts *verdicts = &html->profile->ledger.verdicts;
    write_gpu_table(html, "activities", &html->profile->gpu.activities);
    write_gpu_table(html, "calls", &html->profile->gpu.api);
    json_begin_array(&html->json, "leaks");
    for (size_t i = 0; i < LESSER(verdicts->leaks.count, html_allowance(html, MOST_TABLE_ROWS));
         i++)
        write_leak(html, &verdicts->leaks.items[i]);
    json_end_array(&html->json);
}
