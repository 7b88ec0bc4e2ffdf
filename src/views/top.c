#include "views/top.h"

#include "base/text.h"
#include "views/text_sections.h"

#define HEAD_LINES 2
#define LINES_AROUND_TABLE 3

struct row {
    uint32_t name; /* string, like the next */
    uint32_t kind;
    struct amount shown; /* what the rows are sorted by */
    struct amount recent;
    struct amount all;
};

typedef VECTOR(struct row) row_list;

struct screen {
    const struct page *page;
    struct watch *watch;
    bool shows_all;
    uint64_t span_ns;
    struct call_tree tree;
    size_t functions; /* that have time of their own */
    row_list kernels;
    row_list sites;
    struct amount gpu;
};

static struct amount amount_shown(const struct screen *screen, const struct tally *tally)
{
    return screen->shows_all ? tally->all : watch_recent(screen->watch, tally);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    if (a->shown.weight != b->shown.weight)
        return COMPARE(b->shown.weight, a->shown.weight);
    return a->all.weight != b->all.weight ? COMPARE(b->all.weight, a->all.weight)
                                          : COMPARE(b->shown.count, a->shown.count);
}

static void gather_cpu(struct screen *screen)
{
    call_tree_init(&screen->tree, &screen->watch->profile);
    VECTOR_EACH(tally, &screen->watch->cpu.all) {
        int64_t ns = amount_shown(screen, tally).weight;
        if (ns > 0)
            call_tree_add(&screen->tree, paths_of_sample(&screen->tree.paths, tally->stack),
                          (uint64_t)ns);
    }
    call_tree_finish(&screen->tree);
    VECTOR_EACH(cost, &screen->tree.functions)
        screen->functions += cost->self > 0;
}

static void gather_gpu(struct screen *screen)
{
    VECTOR_EACH(tally, &screen->watch->gpu.all) {
        struct amount amount = amount_shown(screen, tally);
        amount_add(&screen->gpu, amount);
        if (amount.count)
            *VECTOR_ADD(&screen->kernels) = (struct row){tally->name, .shown = amount};
    }
    VECTOR_SORT(&screen->kernels, compare_rows);
}

static void gather_memory(struct screen *screen)
{
    struct profile *profile = &screen->watch->profile;
    struct map index = {0};
    VECTOR_EACH(tally, &screen->watch->memory.all) {
        struct amount recent = watch_recent(screen->watch, tally);
        if (!tally->all.count && !recent.count)
            continue;
        AUTO_FREE char *site = text_site(profile, tally->stack, "", SITE_WITH_FUNCTION);
        uint32_t name = string_pool_add(&profile->recording->strings, site);
        uint32_t number = map_intern(&index, name, tally->name, screen->sites.count + 1);
        if (number > screen->sites.count)
            *VECTOR_ADD(&screen->sites) = (struct row){name, tally->name};
        struct row *row = &screen->sites.items[number - 1];
        amount_add(&row->recent, recent);
        amount_add(&row->all, tally->all);
        row->shown = screen->shows_all ? row->all : row->recent;
    }
    map_deinit(&index);
    VECTOR_SORT(&screen->sites, compare_rows);
    size_t kept = 0;
    VECTOR_EACH(row, &screen->sites)
        if (row->all.count > 0)
            screen->sites.items[kept++] = *row;
    screen->sites.count = kept;
}

static void print_cpu(const struct screen *screen, size_t rows)
{
    static const struct column columns[] = {
        {.heading = "self"},
        {.heading = "time"},
        {.heading = "total"},
        {.heading = "function", .is_text = true},
        {.heading = "hottest line", .is_text = true, .is_dim = true},
    };
    uint64_t all = screen->tree.nodes.items[0].total;
    struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < rows; i++) {
        const struct function_cost *cost = &screen->tree.functions.items[i];
        const struct function *function = frames_function(screen->tree.frames, cost->function);
        AUTO_FREE char *location = text_location(cost->file, cost->line, function->module);
        table_cell(&table, "%s", figure_share(cost->self, all).text);
        table_cell(&table, "%s", figure_time(cost->self).text);
        table_cell(&table, "%s", figure_share(cost->total, all).text);
        table_cell(&table, "%s", function->name);
        table_cell(&table, "%s", location);
    }
    page_gap(screen->page);
    page_paragraph(screen->page, STYLE_BOLD, "", "Hot functions: %.2f cores busy",
                   (double)all / (double)screen->span_ns);
    table_finish(&table, screen->page);
}

static void print_gpu(const struct screen *screen, size_t rows)
{
    static const struct column columns[] = {{.heading = "share"},
                                            {.heading = "time"},
                                            {.heading = "calls"},
                                            {.heading = "avg"},
                                            {.heading = "name", .is_text = true}};
    struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < rows; i++) {
        const struct row *row = &screen->kernels.items[i];
        uint64_t ns = (uint64_t)row->shown.weight;
        AUTO_FREE char *name = gpu_name(screen->watch->profile.recording, row->name);
        table_cell(&table, "%s", figure_share(ns, (uint64_t)screen->gpu.weight).text);
        table_cell(&table, "%s", figure_time(ns).text);
        table_cell(&table, "%s", figure_count((uint64_t)row->shown.count).text);
        table_cell(&table, "%s", figure_time(ns / (uint64_t)row->shown.count).text);
        table_cell(&table, "%s", name);
    }
    page_gap(screen->page);
    page_paragraph(screen->page, STYLE_BOLD, "", "GPU activities: %s of the time",
                   figure_share((uint64_t)screen->gpu.weight, screen->span_ns).text);
    table_finish(&table, screen->page);
}

static void print_memory(const struct screen *screen, size_t rows)
{
    static const struct column columns[] = {{.heading = "growth"},
                                            {.heading = "held"},
                                            {.heading = "objects"},
                                            {.heading = "kind", .is_text = true},
                                            {.heading = "made in", .is_text = true}};
    const struct recording *recording = screen->watch->profile.recording;
    uint64_t held = 0;
    VECTOR_EACH(row, &screen->sites)
        held += (uint64_t)row->all.weight;
    struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < rows; i++) {
        const struct row *row = &screen->sites.items[i];
        double rate = (double)row->recent.weight * NS_PER_SECOND /
                      (double)GREATER(watch_window_ns(screen->watch), NS_PER_MS);
        double size = rate < 0 ? -rate : rate;
        table_cell(&table, "%s%s%s",
                   !row->recent.weight ? ""
                   : rate < 0          ? "-"
                                       : "+",
                   row->recent.weight ? figure_bytes((uint64_t)LESSER(size, 1e18)).text : "-",
                   row->recent.weight ? "/s" : "");
        table_cell(&table, "%s", figure_bytes((uint64_t)row->all.weight).text);
        table_cell(&table, "%s", figure_count((uint64_t)row->all.count).text);
        table_cell(&table, "%s", recording_text(recording, row->kind));
        table_cell(&table, "%s", recording_text(recording, row->name));
    }
    page_gap(screen->page);
    page_paragraph(screen->page, STYLE_BOLD, "", "Memory: %s held", figure_bytes(held).text);
    table_finish(&table, screen->page);
}

static void print_head(const struct screen *screen)
{
    const struct watch *watch = screen->watch;
    const struct page *page = screen->page;
    AUTO_FREE char *path = text_fit(watch->path, page->width / 4);
    AUTO_FREE char *lost = alloc_printf("; %s events lost", figure_count(watch->lost).text);
    if (watch->is_live)
        page_paragraph(page, STYLE_GOOD, "", "%s: %zu of %zu running after %s%s", path,
                       watch->running, watch->processes, figure_time(watch->now_ns).text,
                       watch->lost ? lost : "");
    else
        page_paragraph(page, STYLE_WARNING, "", "%s: ended after %s%s", path,
                       figure_time(watch->now_ns).text, watch->lost ? lost : "");
    page_paragraph(page, STYLE_DIM, "", "%s %s", screen->shows_all ? "All" : "The last",
                   figure_time(screen->span_ns).text);
}

/* The tables take rows in turn, until the screen is full or they have no more. */
static void share_lines(size_t lines, const size_t wanted[3], size_t given[3])
{
    for (bool gave = true; gave;) {
        gave = false;
        for (size_t i = 0; i < 3; i++) {
            size_t needed = given[i] ? 1 : 1 + LINES_AROUND_TABLE;
            if (given[i] == wanted[i] || lines < needed)
                continue;
            lines -= needed;
            given[i]++;
            gave = true;
        }
    }
}

void view_top(const struct page *page, struct watch *watch, const struct top_style *style)
{
    struct screen screen = {page, watch, style->shows_all};
    screen.span_ns = GREATER(style->shows_all ? watch->now_ns : watch_window_ns(watch), 1);
    gather_cpu(&screen);
    gather_gpu(&screen);
    gather_memory(&screen);
    print_head(&screen);
    size_t rows[3] = {0};
    share_lines(style->lines - LESSER(style->lines, HEAD_LINES),
                (size_t[]){screen.functions, screen.kernels.count, screen.sites.count}, rows);
    if (rows[0])
        print_cpu(&screen, rows[0]);
    if (rows[1])
        print_gpu(&screen, rows[1]);
    if (rows[2])
        print_memory(&screen, rows[2]);
    if (!screen.functions && !screen.kernels.count)
        page_paragraph(page, STYLE_DIM, "", "%s",
                       !watch->processes ? "No process passes the filters, or none has started."
                                         : "No CPU samples or GPU activity in this time.");
    call_tree_deinit(&screen.tree);
    VECTOR_FREE(&screen.kernels);
    VECTOR_FREE(&screen.sites);
}
