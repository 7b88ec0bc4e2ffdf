/* Puts the old profile of a comparison on the new one's stacks. As in the comparison, functions are
 * matched by name. The old frames lose their lines, since the source has changed. */
#include "views/html/parts.h"

static uint32_t name_of(struct html *html, const struct function *function)
{
    return string_pool_add(&html->profile->recording->strings,
                           comparison_name(html->request->comparison, function));
}

void html_weigh_baseline(struct html *html)
{
    struct profile *old = html->request->baseline;
    struct paths *paths = &html->paths;
    /* Equal names, such as Python's "<module>", are told apart by their callers where possible. */
    struct map by_caller = {0};
    struct map by_name = {0};
    for (uint32_t path = 1; path < paths->all.count; path++) {
        uint32_t name = name_of(html, paths_function(paths, paths_frame(paths, path)));
        map_intern(&by_caller, paths_frame(paths, paths->all.items[path].callers)->function, name,
                   path);
        map_intern(&by_name, name, 0, path);
    }
    struct paths old_paths;
    load_list loads[METRICS] = {0};
    paths_init(&old_paths, &old->frames);
    METRICS_EACH(metric)
        costs_weigh(old, metric, &old_paths, &loads[metric]);
    AUTO_FREE uint32_t *copies = alloc_zeroed(old_paths.all.count, sizeof *copies);
    for (uint32_t path = 1; path < old_paths.all.count; path++) {
        const struct frame *frame = paths_frame(&old_paths, path);
        const struct function *function = paths_function(&old_paths, frame);
        uint32_t callers = copies[old_paths.all.items[path].callers];
        uint32_t name = name_of(html, function);
        uint32_t twin = map_get(&by_caller, paths_frame(paths, callers)->function, name);
        twin = twin ? twin : map_get(&by_name, name, 0);
        copies[path] = twin ? paths_add_frame(paths, callers,
                                              &(struct frame){paths_frame(paths, twin)->function,
                                                              .language = frame->language})
                            : paths_add_name(paths, callers, function->name, frame->language);
    }
    METRICS_EACH(metric) {
        for (uint32_t path = 1; path < loads[metric].count; path++)
            loads_add(&html->loads[METRICS + metric], copies[path], loads[metric].items[path]);
        VECTOR_FREE(&loads[metric]);
    }
    paths_deinit(&old_paths);
    map_deinit(&by_caller);
    map_deinit(&by_name);
}

void html_write_changes(struct html *html, const struct function *function)
{
    const struct comparison *comparison = html->request->comparison;
    const char *name = comparison_name(comparison, function);
    json_begin_array(&html->json, "changes");
    METRICS_EACH(metric) {
        enum change change = comparison_change(comparison, metric, name);
        json_signed(&html->json, NULL, (change == CHANGE_WORSE) - (change == CHANGE_BETTER));
    }
    json_end_array(&html->json);
}
