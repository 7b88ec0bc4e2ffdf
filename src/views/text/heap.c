/* The heap tables: peak, allocations, churn, and the modules that allocated unfreed blocks. */
#include "base/text.h"
#include "views/text/sections.h"

#define MORE_ROWS "`stackfall leaks --json`"

void text_heap_summary(const struct page *page, struct profile *profile)
{
    const struct heap_profile *heap = &profile->heap;
    const struct share *made = &heap->total.made;
    if (!made->count)
        return;
    page_gap(page);
    page_paragraph(page, STYLE_BOLD, "",
                   "Heap: %s%s allocated in %s %s, %s of them short-lived; at most %s at once",
                   heap->interval ? "about " : "", figure_bytes(made->bytes).text,
                   figure_count(made->count).text, made->count == 1 ? "block" : "blocks",
                   figure_share(heap->total.brief_count, made->count).text,
                   figure_bytes(heap->peak ? heap->peak->bytes : 0).text);
}

static const char *owner_name(const char *module)
{
    return module ? text_basename(module) : "[unknown]";
}

void text_heap_owners(const struct page *page, struct profile *profile, size_t most)
{
    static const struct column columns[] = {
        {.heading = "bytes"}, {.heading = "blocks"}, {.heading = "file", .is_text = true}};
    const struct heap_profile *heap = &profile->heap;
    if (heap->owners.count < 2)
        return;
    struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < LESSER(heap->owners.count, most); i++) {
        const struct heap_owner *owner = &heap->owners.items[i];
        table_cell(&table, "%s", figure_bytes(owner->bytes).text);
        table_cell(&table, "%s", figure_count(owner->count).text);
        table_cell(&table, "%s", owner_name(owner->module));
    }
    page_gap(page);
    page_paragraph(page, STYLE_BOLD, "", "Unfreed heap, by whose code called the allocator");
    table_finish(&table, page);
    page_remainder(page, heap->owners.count, most, MORE_ROWS);
}

void text_heap_caller(const struct page *page, struct profile *profile, uint32_t stack)
{
    frame_list list = {0};
    site_frames(&profile->frames, stack, "", &list);
    if (site_index(&profile->frames, &list)) {
        const struct function *caller = frames_function(&profile->frames, list.items->function);
        const char *module = owner_name(caller->module);
        bool says_module = !caller->module || text_starts_with(caller->name, module);
        AUTO_FREE char *name = text_fit(caller->name, page->width / 2);
        page_paragraph(page, STYLE_DIM, "  ", "Allocated in %s%s%s", name,
                       says_module ? "" : ", of ", says_module ? "" : module);
    }
    VECTOR_FREE(&list);
}

/* Many stacks have the same site and caller, so they are summed into one row. */
struct row {
    uint32_t site; /* in `rows.strings`, like the next two */
    uint32_t owner;
    uint32_t test;
    struct turnover sum;
};

struct rows {
    struct string_pool strings;
    struct map index;
    VECTOR(struct row) all;
};

static void add_row(struct rows *rows, struct profile *profile, const struct turnover *part)
{
    uint32_t stack = part->made.stack;
    AUTO_FREE char *site = site_name(&profile->frames, stack, "", SITE_WITH_CALLER);
    AUTO_FREE char *test = text_short_test(profile, part->made.test);
    struct row row = {string_pool_add(&rows->strings, site)};
    row.test = string_pool_add(&rows->strings, test);
    if (stack && profile->heap.owners.count > 1)
        row.owner =
            string_pool_add(&rows->strings, owner_name(heap_owner_of(profile->recording, stack)));
    turnover_add(
        &VECTOR_ENTRY(&rows->all, &rows->index, (uint64_t)row.site << 32 | row.owner, row.test, row)
             ->sum,
        part);
}

DEFINE_ORDER(compare_bytes, struct row, DOWN(sum.made.bytes) ?: UP(site))

DEFINE_ORDER(compare_churn, struct row, DOWN(sum.brief_count) ?: compare_bytes(a, b))

static void print_rows(const struct page *page, const char *title, const struct rows *rows,
                       size_t count, size_t most)
{
    static const struct column columns[] = {
        {.heading = "bytes"},
        {.heading = "blocks"},
        {.heading = "short-lived"},
        {.heading = "made at", .is_text = true},
        {.heading = "through", .is_text = true, .is_dim = true, .is_optional = true},
        {.heading = "in", .is_text = true},
    };
    if (!count)
        return;
    struct table table = TABLE_OF(columns);
    for (const struct row *row = rows->all.items; row < rows->all.items + LESSER(count, most);
         row++) {
        table_cell(&table, "%s", figure_bytes(row->sum.made.bytes).text);
        table_cell(&table, "%s", figure_count(row->sum.made.count).text);
        table_cell(&table, "%s",
                   row->sum.brief_count ? figure_count(row->sum.brief_count).text : "");
        table_cell(&table, "%s", string_pool_text(&rows->strings, row->site));
        table_cell(&table, "%s", string_pool_text(&rows->strings, row->owner));
        table_cell(&table, "%s", string_pool_text(&rows->strings, row->test));
    }
    page_gap(page);
    page_paragraph(page, STYLE_BOLD, "", "%s", title);
    table_finish(&table, page);
    page_remainder(page, count, most, MORE_ROWS);
}

static void rows_deinit(struct rows *rows)
{
    string_pool_deinit(&rows->strings);
    map_deinit(&rows->index);
    VECTOR_FREE(&rows->all);
}

static void print_peak(const struct page *page, struct profile *profile, size_t most)
{
    const struct peak *peak = profile->heap.peak;
    struct rows rows = {0};
    VECTOR_EACH(holder, &peak->holders)
        add_row(&rows, profile, &(struct turnover){.made = *holder});
    VECTOR_SORT(&rows.all, compare_bytes);
    AUTO_FREE char *title = text_peak(profile, peak);
    print_rows(page, title, &rows, rows.all.count, most);
    rows_deinit(&rows);
}

static void print_sites(const struct page *page, struct profile *profile, size_t most)
{
    struct rows rows = {0};
    VECTOR_EACH(site, &profile->heap.sites)
        add_row(&rows, profile, site);
    VECTOR_SORT(&rows.all, compare_bytes);
    print_rows(page, "Most allocated on the heap, over the whole run", &rows, rows.all.count, most);
    VECTOR_SORT(&rows.all, compare_churn);
    size_t churning = 0;
    VECTOR_EACH(row, &rows.all)
        churning += row->sum.brief_count > 0;
    print_rows(page,
               "Churn: most blocks that were freed within " TEXT_OF(SHORT_LIFE) " allocations",
               &rows, churning, most);
    rows_deinit(&rows);
}

void text_heap_tables(const struct page *page, struct profile *profile, size_t most)
{
    if (profile->heap.peak)
        print_peak(page, profile, most);
    print_sites(page, profile, most);
    struct rows rows = {0};
    VECTOR_EACH(test, &profile->heap.tests)
        add_row(&rows, profile, test);
    print_rows(page, "The heap by test or range", &rows, rows.all.count, most);
    rows_deinit(&rows);
}
