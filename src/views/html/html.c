/* One self-contained web page: the viewer from web/, around the profile as JSON. */
#include "base/message.h"
#include "base/text_stream.h"
#include "views/html/parts.h"
#include "views/text/sections.h"

#define MOST_DATA_BYTES 18000000
#define MOST_COARSENESS 16

static void write_title(struct html *html)
{
    const struct recording *recording = html->profile->recording;
    AUTO_FREE char *scope = text_scope(html->profile);
    html_write_name(html, "title", text_subject(html->profile));
    json_name(&html->json, "host",
              recording->images.count ? recording->images.items->header.host : "");
    json_integer(&html->json, "date", recording_start_wall_ns(recording) / NS_PER_MS);
    json_string(&html->json, "scope", scope);
    json_string(&html->json, "roots", root_kind_name(html->request->roots));
    json_boolean(&html->json, "hasSources", !html->request->without_sources);
    json_integer(
        &html->json, "firstWeight",
        waits_dominate(html->profile) && !html->profile->gpu.activities.total_ns ? METRIC_WALL : 0);
    json_boolean(&html->json, "compares", html->request->baseline);
}

/* The summary and the tables link to paths, which get priority. A dry run creates them. */
static uint32_t make_linked_paths(struct html *html)
{
    struct text_stream stream;
    html->json = (struct json){text_stream_open(&stream), .is_packed = true};
    html_write_summary(html);
    html_write_tables(html);
    free(text_stream_close(&stream));
    return (uint32_t)html->paths.all.count;
}

/* Returns the page's JSON, which the caller frees. */
static char *write_data(struct html *html, uint32_t paths_of_tables, size_t *size)
{
    struct text_stream stream;
    html->json = (struct json){text_stream_open(&stream), .is_packed = true};
    html_fit_events(html);
    html_select_paths(html, paths_of_tables);
    json_begin_object(&html->json, NULL);
    write_title(html);
    html_write_summary(html);
    html_write_merges(html);
    html_write_processes(html);
    html_write_stacks(html);
    html_write_timeline(html);
    html_write_tables(html);
    json_end_object(&html->json);
    char *data = text_stream_close(&stream);
    *size = stream.text.count;
    return data;
}

static void html_deinit(struct html *html)
{
    METRICS_EACH(metric) {
        VECTOR_FREE(&html->loads[metric]);
        VECTOR_FREE(&html->loads[METRICS + metric]);
        VECTOR_FREE(&html->marks[metric].all);
        VECTOR_FREE(&html->marks[metric].carried);
    }
    VECTOR_FREE(&html->slices);
    VECTOR_FREE(&html->last_slices);
    VECTOR_FREE(&html->levels);
    VECTOR_FREE(&html->selection.all);
    VECTOR_FREE(&html->selection.of_path);
    VECTOR_FREE(&html->selection.frames);
    VECTOR_FREE(&html->process_loads);
    map_deinit(&html->kernel_names);
    map_deinit(&html->waiting_rows);
    map_deinit(&html->leaking);
    tracks_deinit(&html->tracks);
    paths_deinit(&html->paths);
}

bool export_html(const struct export_request *request, FILE *out, struct error *error)
{
    struct html html = {request, request->profile, .tracks = {request->profile}};
    paths_init(&html.paths, &html.profile->frames);
    VECTOR_EXTEND(&html.process_loads, html.profile->processes.all.count * METRICS);
    uint32_t paths_of_tables = make_linked_paths(&html);
    METRICS_EACH(metric)
        costs_weigh(html.profile, metric, &html.paths, &html.loads[metric]);
    if (request->baseline)
        html_weigh_baseline(&html);
    bool readable = request->baseline || html_gather(&html, error);
    for (bool fits = false; readable && !fits; html.coarseness++) {
        size_t size;
        html.source_files = 0;
        AUTO_FREE char *data = write_data(&html, paths_of_tables, &size);
        fits = size <= MOST_DATA_BYTES || html.coarseness == MOST_COARSENESS;
        if (fits) {
            fputs(html_head, out);
            fwrite(data, 1, size, out);
            fputs(html_tail, out);
        }
    }
    if (html.source_files)
        message("the page holds source code from %zu %s; --source off leaves it out",
                html.source_files, html.source_files == 1 ? "file" : "files");
    html_deinit(&html);
    return readable;
}
