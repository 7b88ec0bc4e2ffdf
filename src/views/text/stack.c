/* Stacks, as text. */
#include "views/text/sections.h"

#define INNER_FRAMES 16
#define OUTER_FRAMES 8
#define LONGEST_CYCLE 8
#define LEAST_REPEATS 4
#define FRAMES_FROM_SITE 8

static const struct column columns[] = {
    {.is_dim = true}, {.is_text = true}, {.is_text = true, .is_dim = true}};

static bool same_frames(const struct frame *a, const struct frame *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a[i].function != b[i].function || a[i].line != b[i].line)
            return false;
    return true;
}

/* Detects recursion at frame `at`. Sets `*cycle` to the cycle's length, and returns the number of
 * frames in the repeats after the first; or 0, with a cycle of 1, if there is none. */
static size_t repeats_from(const frame_list *list, size_t at, size_t *cycle)
{
    for (*cycle = 1; *cycle <= LONGEST_CYCLE; (*cycle)++) {
        size_t end = at + *cycle;
        while (end + *cycle <= list->count &&
               same_frames(list->items + at, list->items + end, *cycle))
            end += *cycle;
        if (end - at >= *cycle * LEAST_REPEATS)
            return end - at - *cycle;
    }
    *cycle = 1;
    return 0;
}

static void add_frame(struct table *table, const struct frames *frames, const frame_list *list,
                      size_t at)
{
    const struct frame *frame = &list->items[at];
    const struct function *function = frames_function(frames, frame->function);
    AUTO_FREE char *location = frame_location(frame->file, frame->line, function->module);
    table_cell(table, "#%zu", at);
    table_cell(table, "%s%s", function->name, frame->inlined ? " (inlined)" : "");
    table_cell(table, "%s", location);
}

static void add_omission(struct table *table, size_t count, const char *what)
{
    table_cell(table, "%s", "");
    table_cell(table, "... %s more frames%s", figure_count(count).text, what);
    table_cell(table, "%s", "");
}

void text_stack(const struct page *page, const struct frames *frames, const frame_list *list)
{
    struct table table = TABLE_OF(columns);
    for (size_t at = 0, shown = 0; at < list->count;) {
        size_t left = list->count - at;
        if (shown >= INNER_FRAMES && left > 2 * (size_t)OUTER_FRAMES) {
            add_omission(&table, left - OUTER_FRAMES, "");
            at += left - OUTER_FRAMES;
        }
        size_t cycle;
        size_t repeated = repeats_from(list, at, &cycle);
        for (size_t i = 0; i < cycle; i++, shown++)
            add_frame(&table, frames, list, at++);
        if (repeated)
            add_omission(&table, repeated, " of the same recursion");
        at += repeated;
    }
    table_finish(&table, page);
}

void text_stack_from_site(const struct page *page, struct profile *profile, uint32_t stack)
{
    frame_list list = {0};
    site_frames(&profile->frames, stack, "", &list);
    struct table table = TABLE_OF(columns);
    size_t site = site_index(&profile->frames, &list);
    for (size_t at = site; at < list.count; at++) {
        if (at > site && list.items[at].owners & OWNER_SCAFFOLDING)
            break;
        if (at - site == FRAMES_FROM_SITE) {
            add_omission(&table, list.count - at, "");
            break;
        }
        add_frame(&table, &profile->frames, &list, at);
        if (site_is_outermost(&profile->frames, &list, at))
            break;
    }
    table_finish(&table, page);
    VECTOR_FREE(&list);
}
