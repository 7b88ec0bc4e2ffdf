#include "views/text/sections.h"
#include "views/views.h"

static void print_report_notes(const struct page *page, const struct profile *profile,
                               bool (*is_wanted)(const struct note *note))
{
    bool first = true;
    VECTOR_EACH(note, &profile->notes.all) {
        if (is_wanted && !is_wanted(note))
            continue;
        if (first)
            page_gap(page);
        first = false;
        page_paragraph(page, STYLE_WARNING, "note: ", "%s", note->text);
    }
}

static bool is_news_after_launch(const struct note *note)
{
    return !(note->traits & IS_TOLD_AT_LAUNCH);
}

void text_report(const struct page *page, struct profile *profile, bool after_launch)
{
    text_endings(page, profile);
    text_gpu_unfinished(page, profile);
    text_leaks(page, profile, true);
    text_heap_summary(page, profile);
    text_gpu_summary(page, profile);
    text_cpu_summary(page, profile);
    text_imbalances(page, profile);
    print_report_notes(page, profile, after_launch ? is_news_after_launch : NULL);
    text_gpu_findings(page, profile);
    text_rank_tables(page, profile);
    text_gpu_tables(page, profile);
    text_memory(page, profile, true);
    text_cpu_tables(page, profile);
    text_other_metrics(page, profile);
    if (profile->cpu.samples)
        text_call_tree(page, &profile->cpu.tree);
}

void view_text(struct profile *profile, FILE *out, bool after_launch)
{
    struct page page = page_for(out);
    text_report(&page, profile, after_launch);
}

void view_leaks_text(struct profile *profile, FILE *out)
{
    struct page page = page_for(out);
    text_endings(&page, profile);
    print_report_notes(&page, profile, note_concerns_leaks);
    text_leaks(&page, profile, false);
    text_heap_summary(&page, profile);
    text_memory(&page, profile, false);
}

void view_nvprof_epilogue(struct profile *profile, FILE *out, bool with_endings)
{
    if (profile->recording->import)
        return;
    struct page page = page_for(out);
    bool crashed = false;
    VECTOR_EACH(process, &profile->processes.all)
        crashed |= process->selected && process_crashed(process);
    if (with_endings && crashed) {
        page_gap(&page);
        text_endings(&page, profile);
    }
    if (with_endings)
        text_gpu_unfinished(&page, profile);
    print_report_notes(&page, profile, note_concerns_cuda);
}
