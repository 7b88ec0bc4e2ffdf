#include "profile/memory_tree.h"

static void add_share(struct profile *profile, struct call_tree *tree, const struct share *share,
                      uint64_t bytes)
{
    frame_list callers = {0};
    site_frames(&profile->frames, share->stack, "", &callers);
    AUTO_FREE char *kind = alloc_printf("[%s]", recording_text(profile->recording, share->kind));
    bool has_mark = share->kind != profile->ledger.heap_kind || !callers.count;
    call_tree_add_frames(tree, &callers, &(const char *){kind}, has_mark, bytes);
    VECTOR_FREE(&callers);
}

void memory_call_tree(struct profile *profile, bool only_unfreed, struct call_tree *tree)
{
    const struct verdicts *verdicts = &profile->ledger.verdicts;
    call_tree_init(tree, &profile->frames);
    VECTOR_EACH(leak, &verdicts->leaks)
        if (only_unfreed && leak->severity != SEVERITY_NOTE)
            add_share(profile, tree, &leak->held, leak->held.bytes + leak->kept_bytes);
    VECTOR_EACH(site, &verdicts->turnover)
        if (!only_unfreed)
            add_share(profile, tree, &site->made, site->made.bytes);
    call_tree_finish(tree);
}
