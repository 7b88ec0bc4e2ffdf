/* A line for each stack, "root;...;leaf COUNT", as flame graph tools read it. */
#include "base/text.h"
#include "views/export/exports.h"

#include <inttypes.h>

#define NS_PER_MICROSECOND 1000

struct line {
    uint32_t parent;
    uint32_t name;
    uint64_t weight;
};

typedef VECTOR(struct line) line_list;

/* Escapes control characters and ';', so that a name cannot break the line or add a frame. */
static uint32_t add_name(struct string_pool *names, const char *name)
{
    AUTO_FREE char *printable = text_printable(name);
    for (char *c = printable; (c = strchr(c, ';'));)
        *c = ':';
    return string_pool_add(names, printable);
}

/* Merges functions of the same name, even from different modules. Line 0 is the root. */
static void merge_by_name(const struct paths *paths, const load_list *loads,
                          struct string_pool *names, line_list *lines)
{
    AUTO_FREE uint32_t *name_of = alloc_zeroed(paths->frames.count, sizeof *name_of);
    AUTO_FREE uint32_t *line_of = alloc_zeroed(loads->count, sizeof *line_of);
    struct map index = {0};
    VECTOR_EXTEND(lines, 1);
    for (uint32_t i = 1; i < loads->count; i++) {
        const struct path *path = &paths->all.items[i];
        if (!name_of[path->frame])
            name_of[path->frame] =
                add_name(names, paths_function(paths, paths_frame(paths, i))->name);
        struct line line = {line_of[path->callers], name_of[path->frame]};
        line_of[i] = map_intern(&index, line.parent, line.name, lines->count);
        if (line_of[i] == lines->count)
            *VECTOR_ADD(lines) = line;
        lines->items[line_of[i]].weight += loads->items[i].weight;
    }
    map_deinit(&index);
}

/* `period` is the weight of one count. */
static void write_lines(const struct paths *paths, const load_list *loads, uint64_t period,
                        FILE *out)
{
    struct string_pool names = {0};
    line_list lines = {0};
    merge_by_name(paths, loads, &names, &lines);

    VECTOR(uint32_t) path = {0};
    /* Carry each line's rounding error over to the next, so that the counts add up. */
    uint64_t carried = period / 2;
    for (uint32_t leaf = 1; leaf < lines.count; leaf++) {
        uint64_t count = (lines.items[leaf].weight + carried) / period;
        carried = (lines.items[leaf].weight + carried) % period;
        if (!count)
            continue;
        for (uint32_t line = leaf; line; line = lines.items[line].parent)
            *VECTOR_ADD(&path) = lines.items[line].name;
        while (path.count) {
            fputs(string_pool_text(&names, path.items[--path.count]), out);
            fputc(path.count ? ';' : ' ', out);
        }
        fprintf(out, "%" PRIu64 "\n", count);
    }
    VECTOR_FREE(&path);
    VECTOR_FREE(&lines);
    string_pool_deinit(&names);
}

bool export_folded(const struct export_request *request, FILE *out, struct error *error)
{
    struct paths paths;
    load_list loads = {0};
    paths_init(&paths, &request->profile->frames);
    bool readable =
        roots_weigh(request->profile, request->metric, request->roots, &paths, &loads, error);
    if (readable)
        write_lines(&paths, &loads,
                    metric_is_sampled(request->metric) ? profile_period_ns(request->profile)
                    : metric_is_time(request->metric)  ? NS_PER_MICROSECOND
                                                       : 1,
                    out);
    VECTOR_FREE(&loads);
    paths_deinit(&paths);
    return readable;
}
