/* A call tree, pruned to a screenful. It is indented only where it branches: a run of frames that
 * each have one notable callee is listed straight down, and shortened if it is long. */
#include "base/text.h"
#include "views/text/sections.h"

#define LEAST_LINES 6
#define RUN_HEAD 3
#define RUN_TAIL 3
#define MOST_BUSY_IN_RUN 4
#define MOST_LEVELS 12

struct pruned_tree {
    const struct call_tree *tree;
    const struct call_node *nodes;
    uint64_t least; /* the weight below which a node is left out */
    size_t lines;
    struct table *table; /* NULL while only counting lines */
};

/* Siblings are in order of weight, so the first that is too light ends the list. */
static uint32_t if_shown(const struct pruned_tree *pruned, uint32_t node)
{
    return node && pruned->nodes[node].total >= pruned->least ? node : 0;
}

static uint32_t only_child(const struct pruned_tree *pruned, uint32_t node)
{
    uint32_t child = if_shown(pruned, pruned->nodes[node].first_child);
    return child && !if_shown(pruned, pruned->nodes[child].next_sibling) ? child : 0;
}

static void add_node(struct pruned_tree *pruned, uint32_t index, const char *lead)
{
    pruned->lines++;
    if (!pruned->table)
        return;
    const struct call_node *node = &pruned->nodes[index];
    uint64_t all = pruned->nodes[0].total;
    struct frames *frames = pruned->tree->frames;
    const char *home = function_home(frames_function(frames, node->function));
    const char *outer =
        function_home(frames_function(frames, pruned->nodes[node->parent].function));
    table_cell(pruned->table, "%s", figure_share(node->total, all).text);
    table_cell(pruned->table, "%s",
               node->self >= all / 1000 && node->self ? figure_share(node->self, all).text : "");
    table_cell(pruned->table, "%s%s%s", lead, frames_short_name(frames, node->function),
               node->recursive ? " (recursive)" : "");
    table_cell(pruned->table, "%s", text_equals(home, outer) ? "" : home);
}

static void add_omission(struct pruned_tree *pruned, const char *lead, size_t count)
{
    pruned->lines++;
    if (!pruned->table)
        return;
    table_cell(pruned->table, "%s", "");
    table_cell(pruned->table, "%s", "");
    table_cell(pruned->table, "%s... %s frames", lead, figure_count(count).text);
    table_cell(pruned->table, "%s", "");
}

struct step {
    uint32_t node;
    bool shown;
};

/* Lists the run that starts at `node`, and returns its last node. */
static uint32_t add_run(struct pruned_tree *pruned, uint32_t node, const char *first_lead,
                        const char *lead)
{
    const struct call_node *nodes = pruned->nodes;
    VECTOR(struct step) run = {0};
    uint32_t last = node;
    for (; node; last = node, node = only_child(pruned, node))
        VECTOR_ADD(&run)->node = node;
    size_t busy = 0;
    for (size_t i = 0; i < run.count; i++)
        run.items[i].shown =
            i < RUN_HEAD || i + RUN_TAIL >= run.count ||
            run.count <= 2 * (size_t)(RUN_HEAD + RUN_TAIL) ||
            (nodes[run.items[i].node].self >= pruned->least && busy++ < MOST_BUSY_IN_RUN);
    size_t omitted = 0;
    for (size_t i = 0; i < run.count; i++) {
        const struct step *step = &run.items[i];
        if (!step->shown && (omitted || !step[1].shown)) {
            omitted++;
            continue;
        }
        if (omitted)
            add_omission(pruned, lead, omitted);
        omitted = 0;
        add_node(pruned, step->node, i ? lead : first_lead);
    }
    VECTOR_FREE(&run);
    return last;
}

static void add_branches(struct pruned_tree *pruned, uint32_t parent, const char *lead,
                         unsigned level)
{
    bool is_root = !parent;
    bool alone = is_root && only_child(pruned, parent);
    uint32_t next;
    for (uint32_t child = if_shown(pruned, pruned->nodes[parent].first_child); child;
         child = next) {
        next = if_shown(pruned, pruned->nodes[child].next_sibling);
        AUTO_FREE char *first = alloc_printf("%s%s", lead, alone ? "" : next ? "|- " : "`- ");
        AUTO_FREE char *rest = alloc_printf("%s%s", lead, alone ? "" : next ? "|  " : "   ");
        uint32_t last = add_run(pruned, child, first, rest);
        if (level < MOST_LEVELS)
            add_branches(pruned, last, rest, level + 1);
    }
}

void text_call_tree(const struct page *page, struct profile *profile, size_t most)
{
    static const unsigned percents[] = {1, 2, 3, 5, 8, 12, 20};
    static const struct column columns[] = {
        {.heading = "total"},
        {.heading = "self"},
        {.heading = "function", .is_text = true},
        {.heading = "enters", .is_text = true, .is_dim = true, .is_optional = true},
    };
    if (!profile->cpu.samples || most < LEAST_LINES)
        return;
    struct call_tree folded;
    call_tree_fold(&profile->cpu.tree, page->is_brief, &folded);
    struct pruned_tree pruned = {.tree = &folded, .nodes = folded.nodes.items, .lines = SIZE_MAX};
    unsigned percent = 0;
    for (size_t i = 0; i < COUNT_OF(percents) && pruned.lines > most; i++) {
        percent = percents[i];
        pruned.least = GREATER(pruned.nodes[0].total / 100 * percent, 1);
        pruned.lines = 0;
        add_branches(&pruned, 0, "", 0);
    }
    struct table table = TABLE_OF(columns);
    pruned.table = &table;
    add_branches(&pruned, 0, "", 0);
    table_show(&table, page, 0, "Call tree (%s; branches of %u%% or more)",
               page->is_brief ? "your code, and what it calls" : "callers first", percent);
    call_tree_deinit(&folded);
}
