#include "base/text.h"
#include "views/text_sections.h"
#include "views/views.h"

char *text_location(const char *file, uint32_t line, const char *module)
{
    if (file && line)
        return alloc_printf("%s:%u", text_basename(file), line);
    return alloc_printf("%s", text_basename(file ? file : module ? module : ""));
}

static void print_findings(const struct page *page, const struct profile *profile,
                           bool after_launch)
{
    bool first = true;
    VECTOR_EACH(finding, &profile->findings.all) {
        if (after_launch && (strcmp(finding->kind, FINDING_MISPLACED_OPTION) == 0 ||
                             strcmp(finding->kind, FINDING_NOT_LOADABLE) == 0))
            continue;
        if (first)
            page_gap(page);
        first = false;
        page_paragraph(page, STYLE_WARNING, "note: ", "%s", finding->text);
    }
}

void view_text(struct profile *profile, FILE *out, bool after_launch)
{
    struct page page = page_for(out);
    text_endings(&page, profile);
    text_gpu_summary(&page, profile);
    text_cpu_summary(&page, profile);
    print_findings(&page, profile, after_launch);
    text_gpu_tables(&page, profile);
    text_cpu_tables(&page, profile);
    if (profile->cpu.samples)
        text_call_tree(&page, &profile->cpu.tree);
}
