/* What a training loop adds to the report: its steps, operators, modules, compilations and
 * collectives. */
#include "base/text_stream.h"
#include "model/pytorch.h"
#include "views/text/sections.h"

#define NOTABLE_GAP_PERCENT 2
#define NOTABLE_WAIT_PERCENT 5

enum {
    TOTAL,
    CALLS,
    OTHER
};

static void print_gaps(FILE *out, const struct device_clock *step)
{
    static const char *const causes[STEP_GAPS] = {
        [GAP_AFTER_WAIT] = "after the host waited for it",
        [GAP_HOST_WORK] = "while the host worked or waited for something else",
        [GAP_LAUNCHING] = "while the host launched short work",
        [GAP_QUEUED] = "between work that was queued",
    };
    const char *lead = "; idle for ";
    for (size_t gap = 0; gap < STEP_GAPS; gap++) {
        if (step->gap_ns[gap] * 100 < step->span_ns * NOTABLE_GAP_PERCENT)
            continue;
        fprintf(out, "%s%s %s", lead, figure_time(step->gap_ns[gap]).text, causes[gap]);
        lead = ", and ";
    }
}

static void print_stall(FILE *out, struct profile *profile)
{
    const struct gpu_idle *idle = &profile->gpu.idle;
    const struct stall *stall = gpu_idle_usual_stall(idle);
    uint64_t ns = stall ? stall->wait.ns / GREATER(stall->count, idle->steps.count) : 0;
    if (!stall || ns * 100 < idle->steps.typical.span_ns * NOTABLE_WAIT_PERCENT)
        return;
    const char *api = recording_text(profile->recording, stall->wait.api);
    uint32_t name = pytorch_called_operator(profile->recording, stall->wait.stack);
    AUTO_FREE char *site = site_name(&profile->frames, stall->wait.stack, api, SITE_LINE);
    fprintf(out, " The host waits %s for the GPU in %s, at %s.", figure_time(ns).text,
            name ? recording_text(profile->recording, name) : api, site);
}

/* A loop around one launch says no more than that kernel's row does. */
void text_steps(const struct page *page, struct profile *profile)
{
    const struct steps *steps = &profile->gpu.idle.steps;
    if (steps->sites < 2)
        return;
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    print_gaps(out, &steps->typical);
    fputc('.', out);
    print_stall(out, profile);
    AUTO_FREE char *rest = text_stream_close(&stream);
    page_paragraph(
        page, STYLE_PLAIN,
        "Steps: ", "%s, after %s to warm up. A typical one takes %s. The GPU is busy for %s%s",
        figure_count(steps->count - steps->warm_up).text, figure_count(steps->warm_up).text,
        figure_time(steps->typical.span_ns).text, figure_time(steps->typical.busy_ns).text, rest);
}

void text_compiling(const struct page *page, struct profile *profile)
{
    const struct compiling *compiling = &profile->compiling;
    if (!compiling->ns)
        return;
    AUTO_FREE char *site =
        site_name(&profile->frames, compiling->sites.items->stack, "", SITE_LINE);
    page_paragraph(page, STYLE_PLAIN,
                   "Compiling: ", "%s in torch.compile or Triton, most of it for the call at %s",
                   figure_time(compiling->ns).text, site);
}

void text_compilations(const struct page *page, struct profile *profile, size_t most)
{
    static const struct column columns[] = {{.heading = "time"},
                                            {.heading = "compilations"},
                                            {.heading = "repeated"},
                                            {.heading = "called from", .is_text = true}};
    struct table table = TABLE_OF(columns);
    struct rows rows = {0};
    VECTOR_EACH(site, &profile->compiling.sites) {
        AUTO_FREE char *name = site_name(&profile->frames, site->stack, "", SITE_WITH_BOTH);
        uint64_t *sums = ROWS_AT(&rows, site, name)->sums;
        sums[TOTAL] += site->ns;
        sums[CALLS] += site->count;
        sums[OTHER] += site->is_dynamo ? site->again : 0;
    }
    rows_sort(&rows);
    ROWS_EACH(row, &rows, most) {
        table_cell(&table, "%s", figure_time(row->sums[TOTAL]).text);
        table_cell(&table, "%s", figure_count(row->sums[CALLS]).text);
        table_cell(&table, "%s", row->sums[OTHER] ? figure_count(row->sums[OTHER]).text : "");
        table_cell(&table, "%s", row->labels[0]);
    }
    table_show(&table, page, rows.all.count, "Compiling, by torch.compile and Triton");
    rows_deinit(&rows);
}

/* The CPU's time is shown only for a program that ran no operator on a GPU. */
static void print_operators(const struct page *page, struct profile *profile, bool by_module,
                            size_t most)
{
    static const struct column columns[] = {
        {.heading = "share"},
        {.heading = "time"},
        {.heading = "backward"},
        {.heading = "self"},
        {.heading = "launches", .is_optional = true},
        {.heading = "name", .is_text = true},
        {.heading = "most from", .is_text = true, .is_dim = true},
    };
    bool on_gpu = profile->gpu_operators.all.count;
    const struct operators *operators = on_gpu ? &profile->gpu_operators : &profile->cpu_operators;
    const operator_list *list = by_module ? &operators->modules : &operators->all;
    uint64_t all_ns = on_gpu ? profile->gpu.activities.total_ns : cpu_total_ns(&profile->cpu);
    struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < LESSER(list->count, most); i++) {
        const struct operator_row *row = &list->items[i];
        if (text_is_tiny(page, row->total_ns, all_ns))
            break;
        AUTO_FREE char *site =
            site_name(&profile->frames, row->longest.stack,
                      recording_text(profile->recording, row->longest.api), SITE_LINE);
        table_cell(&table, "%s", figure_share(row->total_ns, all_ns).text);
        table_cell(&table, "%s", figure_time(row->total_ns).text);
        table_cell(&table, "%s", row->backward_ns ? figure_time(row->backward_ns).text : "");
        table_cell(&table, "%s", row->self_ns ? figure_time(row->self_ns).text : "");
        table_cell(&table, "%s", on_gpu ? figure_count(row->count).text : "");
        table_cell(&table, "%s", row->name);
        table_cell(&table, "%s", site);
    }
    table_show(&table, page, list->count, "%s time by %s%s", on_gpu ? "GPU" : "CPU",
               by_module ? "nn.Module, with the modules within it" : "operator",
               on_gpu || by_module ? "" : ", on the calling thread");
}

void text_operators(const struct page *page, struct profile *profile, size_t most)
{
    print_operators(page, profile, false, most);
}

void text_modules(const struct page *page, struct profile *profile, size_t most)
{
    print_operators(page, profile, true, most);
}

void text_collectives(const struct page *page, struct profile *profile, size_t most)
{
    static const struct column columns[] = {{.heading = "GPU time"},
                                            {.heading = "calls"},
                                            {.heading = "bytes"},
                                            {.heading = "name", .is_text = true},
                                            {.heading = "from", .is_text = true, .is_dim = true}};
    struct table table = TABLE_OF(columns);
    struct rows rows = {0};
    VECTOR_EACH(part, &profile->gpu.collectives.rows) {
        AUTO_FREE char *site = site_name(&profile->frames, part->stack, "", SITE_LINE);
        uint64_t *sums =
            ROWS_AT(&rows, part, recording_text(profile->recording, part->name), site)->sums;
        sums[TOTAL] += part->gpu_ns;
        sums[CALLS] += part->calls;
        sums[OTHER] += part->bytes;
    }
    rows_sort(&rows);
    ROWS_EACH(row, &rows, most) {
        table_cell(&table, "%s", row->sums[TOTAL] ? figure_time(row->sums[TOTAL]).text : "-");
        table_cell(&table, "%s", figure_count(row->sums[CALLS]).text);
        table_cell(&table, "%s", row->sums[OTHER] ? figure_bytes(row->sums[OTHER]).text : "");
        table_cell(&table, "%s", row->labels[0]);
        table_cell(&table, "%s", row->labels[1]);
    }
    table_show(&table, page, rows.all.count, "Collectives, summed over the ranks");
    rows_deinit(&rows);
}
