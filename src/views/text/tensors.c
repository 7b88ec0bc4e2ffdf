/* Which lines held a PyTorch program's tensors when it ran out of memory or died. */
#include "views/text/sections.h"

#define BRIEF_ROWS 3
#define MANY_ROWS 15
#define NOTABLE_PERCENT 10

char *text_growing_line(struct profile *profile, const share_list *holders)
{
    struct rows rows = {0};
    uint64_t all = 0;
    VECTOR_EACH(holder, holders) {
        all += holder->bytes;
        if (!holder->step_bytes)
            continue;
        AUTO_FREE char *site = site_name(&profile->frames, holder->stack, "", SITE_WITH_FUNCTION);
        struct row *row = ROWS_AT(&rows, holder, site);
        row->sums[0] += holder->bytes;
        row->sums[1] += holder->step_bytes;
    }
    uint64_t growing = 0;
    VECTOR_EACH(row, &rows.all)
        growing += row->sums[0];
    rows_sort(&rows);
    const struct row *most = rows.all.items;
    char *text =
        most && growing >= all / 100 * NOTABLE_PERCENT
            ? alloc_printf(
                  "Look at %s: its tensors grew by %s with each step, to %s. " KEPT_GRAPH_ADVICE,
                  most->labels[0], figure_bytes(most->sums[1]).text,
                  figure_bytes(most->sums[0]).text)
            : NULL;
    rows_deinit(&rows);
    return text;
}

void text_growing_tensors(const struct page *page, struct profile *profile,
                          const share_list *holders)
{
    AUTO_FREE char *text = text_growing_line(profile, holders);
    if (text)
        page_paragraph(page, STYLE_BAD, "", "%s", text);
}

/* Only the process that held the most is shown. After a shortage, its holders have been. */
void text_tensors_at_death(const struct page *page, struct profile *profile)
{
    const struct verdicts *verdicts = &profile->ledger.verdicts;
    const struct leak *largest = NULL;
    share_list holders = {0};
    uint64_t held = 0;
    VECTOR_EACH(leak, &verdicts->leaks) {
        if (leak->severity != SEVERITY_HELD_AT_DEATH || !resources[leak->resource].has_tensors)
            continue;
        largest = largest ? largest : leak;
        if (leak->image != largest->image || leak->resource != largest->resource)
            continue;
        *VECTOR_ADD(&holders) = leak->held;
        held += leak->held.bytes;
    }
    if (largest && !verdicts->shortages.count) {
        const struct tensor_pool *pool = verdicts_tensor_pool(verdicts, largest->image);
        uint64_t cached =
            pool ? pool->reserved_bytes - LESSER(pool->held_bytes, pool->reserved_bytes) : 0;
        AUTO_FREE char *where = text_whereabouts(profile, largest->image, 0);
        AUTO_FREE char *more =
            alloc_printf(" PyTorch had cached another %s.", figure_bytes(cached).text);
        page_gap(page);
        page_paragraph(page, STYLE_WARNING, "", "%s: %s of tensors on the %s%s.%s",
                       text_word_for_held(profile, largest->image), figure_bytes(held).text,
                       largest->resource == GPU_TENSORS ? "GPU" : "CPU", where, cached ? more : "");
        text_growing_tensors(page, profile, &holders);
        text_holders(page, profile, &holders, false, page->is_brief ? BRIEF_ROWS : MANY_ROWS);
    }
    VECTOR_FREE(&holders);
}
