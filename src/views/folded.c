/* A line for each stack, "root;...;leaf COUNT", as flame graph tools read it. */
#include "base/text.h"
#include "profile/memory_tree.h"
#include "views/views.h"

#include <inttypes.h>

#define NS_PER_MICROSECOND 1000

struct line {
    uint32_t parent;
    uint32_t name;
    uint64_t weight;
};

typedef VECTOR(struct line) line_list;

/* A name must not break the line or add a frame. */
static uint32_t add_name(struct string_pool *names, const char *name)
{
    AUTO_FREE char *printable = text_printable(name);
    for (char *c = printable; (c = strchr(c, ';'));)
        *c = ':';
    return string_pool_add(names, printable);
}

/* Functions of the same name in different modules are one here. Line 0 is the root. */
static void merge_by_name(const struct call_tree *tree, struct string_pool *names, line_list *lines)
{
    AUTO_FREE uint32_t *name_of = alloc_zeroed(tree->frames->functions.count, sizeof *name_of);
    AUTO_FREE uint32_t *line_of = alloc_zeroed(tree->nodes.count, sizeof *line_of);
    struct map index = {0};
    VECTOR_EXTEND(lines, 1);
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        if (!name_of[node->function])
            name_of[node->function] =
                add_name(names, frames_function(tree->frames, node->function)->name);
        struct line line = {line_of[node->parent], name_of[node->function]};
        line_of[i] = map_intern(&index, line.parent, line.name, lines->count);
        if (line_of[i] == lines->count)
            *VECTOR_ADD(lines) = line;
        lines->items[line_of[i]].weight += node->self;
    }
    map_deinit(&index);
}

/* `period` is the weight of one count. */
static void write_tree(const struct call_tree *tree, uint64_t period, FILE *out)
{
    struct string_pool names = {0};
    line_list lines = {0};
    merge_by_name(tree, &names, &lines);

    VECTOR(uint32_t) path = {0};
    /* What rounding takes from one line it gives to the next, so that the counts add up. */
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

void view_folded(struct profile *profile, FILE *out)
{
    write_tree(&profile->cpu.tree, GREATER(profile->cpu.period_ns, 1), out);
}

void view_folded_gpu(struct profile *profile, FILE *out)
{
    struct call_tree tree;
    gpu_call_tree(&profile->gpu, &profile->frames, &tree);
    write_tree(&tree, NS_PER_MICROSECOND, out);
    call_tree_deinit(&tree);
}

static void write_bytes(struct profile *profile, bool only_unfreed, FILE *out)
{
    struct call_tree tree;
    memory_call_tree(profile, only_unfreed, &tree);
    write_tree(&tree, 1, out);
    call_tree_deinit(&tree);
}

void view_folded_allocated(struct profile *profile, FILE *out)
{
    write_bytes(profile, false, out);
}

void view_folded_leaked(struct profile *profile, FILE *out)
{
    write_bytes(profile, true, out);
}
