/* Tables of the functions with the highest self cost in a metric. */
#include "views/text/sections.h"

void text_cost_table(const struct page *page, const struct call_tree *tree, enum metric_id metric,
                     size_t rows)
{
    const struct column columns[] = {
        {.heading = "self"},
        {.heading = metric_is_time(metric) ? "time" : "bytes"},
        {.heading = "total"},
        {.heading = "function", .is_text = true},
        {.heading = "hottest line", .is_text = true, .is_dim = true},
    };
    struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < LESSER(rows, tree->with_own_cost); i++) {
        const struct function_cost *cost = &tree->functions.items[i];
        const struct function *function = frames_function(tree->frames, cost->function);
        AUTO_FREE char *location = cost->is_users
                                       ? frame_location(cost->file, cost->line, function->module)
                                       : alloc_printf("%s", function_home(function));
        table_cell(&table, "%s", figure_share(cost->self, call_tree_total(tree)).text);
        table_cell(&table, "%s", text_cost(metric, cost->self).text);
        table_cell(&table, "%s", figure_share(cost->total, call_tree_total(tree)).text);
        table_cell(&table, "%s", frames_short_name(tree->frames, cost->function));
        table_cell(&table, "%s", location);
    }
    table_finish(&table, page);
}

void text_other_metrics(const struct page *page, struct profile *profile, size_t most)
{
    METRICS_EACH(metric) {
        const struct call_tree *tree = &profile->costs[metric].tree;
        if (!tree->with_own_cost)
            continue;
        page_gap(page);
        page_paragraph(page, STYLE_BOLD, "", "%s: %s", metrics[metric].title,
                       text_cost(metric, call_tree_total(tree)).text);
        text_cost_table(page, tree, metric, most);
        page_remainder(page, tree->with_own_cost, most, "--json");
    }
}
