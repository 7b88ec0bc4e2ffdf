/* The web page's summary. It captures the text report's paragraphs and tables with a page_sink. */
#include "base/text.h"
#include "views/html/parts.h"
#include "views/text/sections.h"

#define PAGE_WIDTH 300
#define MOST_OF_A_KIND 5
#define MOST_HOT_SPOTS 3
#define LEAST_HOT_PERCENT 5

static void write_paragraph(void *context, enum style style, const char *lead, const char *text)
{
    static const char *const styles[] = {"plain", "bold", "dim", "good", "warning", "bad"};
    struct html *html = context;
    AUTO_FREE char *whole = alloc_printf("%s%s", lead + strspn(lead, " "), text);
    json_begin_object(&html->json, NULL);
    json_string(&html->json, "style", styles[style]);
    html_write_name(html, "text", whole);
    json_end_object(&html->json);
}

static void write_table(void *context, const struct table *table)
{
    struct html *html = context;
    struct json *json = &html->json;
    json_begin_object(json, NULL);
    json_begin_array(json, "columns");
    for (const struct column *column = table->columns;
         column < table->columns + table->column_count; column++) {
        json_begin_object(json, NULL);
        json_string(json, "heading", column->heading);
        json_boolean(json, "isText", column->is_text);
        json_boolean(json, "isDim", column->is_dim);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "cells");
    VECTOR_EACH(cell, &table->cells)
        html_write_name(html, NULL, *cell);
    json_end_array(json);
    json_end_object(json);
}

/* Output to the page goes into this finding until end_finding(). `search`: a function, or NULL. */
static void begin_finding(struct html *html, const char *cost, const char *gravity,
                          enum metric_id metric, const char *search)
{
    json_begin_object(&html->json, NULL);
    json_string(&html->json, "cost", cost);
    json_string(&html->json, "gravity", gravity);
    json_integer(&html->json, "weight", metric);
    html_write_name(html, "search", search);
    json_begin_array(&html->json, "blocks");
}

static void end_finding(struct html *html)
{
    json_end_array(&html->json);
    json_end_object(&html->json);
}

static const char *function_at_site(struct profile *profile, uint32_t stack, const char *api)
{
    uint32_t function = site_frame(&profile->frames, stack, api).function;
    return frames_function(&profile->frames, function)->name;
}

static void write_memory_findings(struct html *html, const struct page *page)
{
    struct profile *profile = html->profile;
    const struct verdicts *verdicts = &profile->ledger.verdicts;
    if (verdicts->shortages.count) {
        begin_finding(html, "ran out", "bad", METRIC_LEAKED, NULL);
        text_shortages(page, profile);
        end_finding(html);
    }
    for (size_t i = 0; i < LESSER(verdicts->misuse.count, MOST_OF_A_KIND); i++) {
        begin_finding(html, "misuse", "bad", METRIC_ALLOCATED, NULL);
        text_misuse(page, profile, &verdicts->misuse.items[i]);
        end_finding(html);
    }
    for (size_t i = 0; i < LESSER(verdicts->leaks.count, MOST_OF_A_KIND); i++) {
        const struct leak *leak = &verdicts->leaks.items[i];
        uint64_t bytes = leak->held.bytes + leak->kept_bytes;
        if (leak->severity == SEVERITY_NOTE)
            break;
        begin_finding(html, bytes ? figure_bytes(bytes).text : "leak",
                      leak->severity == SEVERITY_LEAK ? "bad" : "warning", METRIC_LEAKED,
                      bytes ? function_at_site(profile, leak->held.stack, "") : NULL);
        text_leak(page, profile, leak);
        end_finding(html);
    }
    for (size_t i = 0; i < LESSER(verdicts->growth.count, MOST_OF_A_KIND); i++) {
        const struct growth *growth = &verdicts->growth.items[i];
        begin_finding(html, figure_bytes(growth->most.bytes).text, "warning", METRIC_ALLOCATED,
                      function_at_site(profile, growth->most.stack, ""));
        text_growth(page, profile, growth);
        end_finding(html);
    }
}

struct time_finding {
    uint64_t ns;
    char *text;
    const char *gravity;
    enum metric_id metric;
    const char *search;
};

typedef VECTOR(struct time_finding) time_findings;

static void add_hot_spots(struct profile *profile, time_findings *costs)
{
    const struct cpu_profile *cpu = &profile->cpu;
    const struct gpu_table *activities = &profile->gpu.activities;
    size_t found = 0;
    VECTOR_EACH(cost, &cpu->tree.functions) {
        const struct function *function = frames_function(&profile->frames, cost->function);
        if (found == MOST_HOT_SPOTS || !cost->self ||
            (found && cost->self < cpu_total_ns(cpu) / 100 * LEAST_HOT_PERCENT))
            break;
        if (function->name[0] == '[')
            continue;
        AUTO_FREE char *location = frame_location(cost->file, cost->line, function->module);
        *VECTOR_ADD(costs) = (struct time_finding){
            cost->self,
            alloc_printf("%s (%s) takes %s of the CPU time itself.", function->name, location,
                         figure_share(cost->self, cpu_total_ns(cpu)).text),
            "plain", METRIC_CPU, function->name};
        found++;
    }
    for (size_t i = 0; i < LESSER(activities->rows.count, MOST_HOT_SPOTS); i++) {
        const struct gpu_row *row = &activities->rows.items[i];
        AUTO_FREE char *name = text_fit(row->name, PAGE_WIDTH / 3);
        if (row->total_ns &&
            row->total_ns >=
                GREATER(activities->total_ns, cpu_total_ns(cpu) / 100) / 100 * LEAST_HOT_PERCENT)
            *VECTOR_ADD(costs) = (struct time_finding){
                row->total_ns,
                alloc_printf("%s takes %s of the GPU time, in %s %s.", name,
                             figure_share(row->total_ns, activities->total_ns).text,
                             figure_count(row->timed).text, row->timed == 1 ? "run" : "runs"),
                "plain", METRIC_GPU, row->name};
    }
}

DEFINE_ORDER(compare_findings, struct time_finding, DOWN(ns))

static void write_time_findings(struct html *html, const struct page *page)
{
    struct profile *profile = html->profile;
    time_findings costs = {0};
    VECTOR_EACH(finding, &profile->gpu.findings)
        *VECTOR_ADD(&costs) = (struct time_finding){
            finding->cost_ns, text_finding(profile, finding), "warning",
            finding->kind == FINDING_HOST_WORK || finding->kind == FINDING_FAILED_CALL ? METRIC_CPU
            : finding->kind == FINDING_THRASHING ? METRIC_ALLOCATED
                                                 : METRIC_GPU,
            function_at_site(profile, finding->stack, finding->api ? finding->api : "")};
    const struct spread *spreads[] = {
        [METRIC_CPU] = &profile->ranks.work, [METRIC_GPU] = &profile->ranks.gpu};
    for (size_t i = 0; i < COUNT_OF(spreads); i++) {
        char *text = text_imbalance(profile, spreads[i]);
        if (text)
            *VECTOR_ADD(&costs) =
                (struct time_finding){spread_excess_ns(spreads[i]), text, "warning", i};
    }
    add_hot_spots(profile, &costs);
    VECTOR_SORT(&costs, compare_findings);
    VECTOR_EACH(cost, &costs) {
        begin_finding(html, figure_time(cost->ns).text, cost->gravity, cost->metric, cost->search);
        page_paragraph(page, STYLE_PLAIN, "", "%s", cost->text);
        end_finding(html);
        free(cost->text);
    }
    VECTOR_FREE(&costs);
}

static void write_merges(struct html *html, const struct page *page)
{
    const struct profile *profile = html->profile;
    if (html->selection.merged)
        page_paragraph(page, STYLE_PLAIN, "",
                       "The %s lightest stacks have [merged] in place of their inner frames.",
                       figure_count(html->selection.merged).text);
    if (html->resolution_ns)
        page_paragraph(
            page, STYLE_PLAIN, "",
            "In the timeline, neighbours shorter than %s are merged: %s slices stand for %s.",
            figure_time(html->resolution_ns).text, figure_count(html->slices.count).text,
            figure_count(html->seen_slices - html->lost_slices).text);
    METRICS_EACH(metric)
        if (html->marks[metric].quantum)
            page_paragraph(page, STYLE_PLAIN, "",
                           "%s %s are merged into %s, so a span's figures are estimates. Those of "
                           "the whole run are exact.",
                           figure_count(html->marks[metric].seen).text, metrics[metric].events,
                           figure_count(html->marks[metric].all.count).text);
    if (html->lost_slices || profile->cpu.threads.count > MOST_TRACKS / 2)
        page_paragraph(page, STYLE_PLAIN, "", "The timeline has at most %s threads and %s rows.",
                       figure_count(MOST_TRACKS / 2).text, figure_count(MOST_TRACKS).text);
    size_t rows = html_allowance(html, MOST_TABLE_ROWS);
    if (profile->ledger.verdicts.leaks.count > rows || profile->gpu.activities.rows.count > rows)
        page_paragraph(page, STYLE_PLAIN, "", "Each table has only its first %s rows.",
                       figure_count(rows).text);
}

void html_write_summary(struct html *html)
{
    struct json *json = &html->json;
    struct profile *profile = html->profile;
    const struct page_sink sink = {write_paragraph, write_table, html};
    const struct page page = {.width = PAGE_WIDTH, .sink = &sink};
    json_begin_array(json, "ending");
    text_endings(&page, profile);
    text_gpu_unfinished(&page, profile);
    if (profile->ledger.verdicts.objects || profile->heap.is_followed)
        text_leaks_headline(&page, profile);
    json_end_array(json);
    json_begin_array(json, "findings");
    write_memory_findings(html, &page);
    write_time_findings(html, &page);
    json_end_array(json);
    json_begin_array(json, "notes");
    VECTOR_EACH(note, &profile->notes.all)
        page_paragraph(&page, STYLE_PLAIN, "", "%s", note->text);
    json_end_array(json);
    json_begin_array(json, "merges");
    write_merges(html, &page);
    json_end_array(json);
    json_begin_array(json, "report");
    text_report(&page, profile, false);
    json_end_array(json);
}
