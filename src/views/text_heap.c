/* What only the heap has: its turnover, and which code asked for what is unfreed. */
#include "base/text.h"
#include "views/text_sections.h"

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

static void print_turnover(const struct page *page, struct profile *profile, const char *title,
                           const turnover_list *rows, size_t most)
{
    static const struct column columns[] = {
        {.heading = "bytes"},
        {.heading = "blocks"},
        {.heading = "short-lived"},
        {.heading = "made at", .is_text = true},
        {.heading = "in", .is_text = true},
    };
    if (!rows->count)
        return;
    struct table table = TABLE_OF(columns);
    for (const struct turnover *row = rows->items; row < rows->items + LESSER(rows->count, most);
         row++) {
        AUTO_FREE char *site = text_site(profile, row->made.stack, "", SITE_WITH_CALLER);
        AUTO_FREE char *test = text_short_test(profile, row->made.test);
        table_cell(&table, "%s", figure_bytes(row->made.bytes).text);
        table_cell(&table, "%s", figure_count(row->made.count).text);
        table_cell(&table, "%s", row->brief_count ? figure_count(row->brief_count).text : "-");
        table_cell(&table, "%s", site);
        table_cell(&table, "%s", test);
    }
    page_gap(page);
    page_paragraph(page, STYLE_BOLD, "", "%s", title);
    table_finish(&table, page);
    page_remainder(page, rows->count, most, MORE_ROWS);
}

void text_heap_tables(const struct page *page, struct profile *profile, size_t most)
{
    const struct heap_profile *heap = &profile->heap;
    print_turnover(page, profile, "Most allocated on the heap, over the whole run", &heap->sites,
                   most);
    print_turnover(page, profile,
                   "Churn: most blocks that were freed within " TEXT_OF(SHORT_LIFE) " allocations",
                   &heap->churn, most);
    print_turnover(page, profile, "The heap by test or range", &heap->tests, most);
}
