/* One screen of `stackfall top`: a watch's totals, for the whole run or the recent window. */
#pragma once

#include "analysis/watch.h"

/* The GPU activities of one name, or the memory or the waits of one kind at one site. */
struct snapshot_row {
    uint32_t name; /* string, like the next */
    uint32_t kind;
    bool is_idle;
    struct amount shown; /* `recent` or `all`; the rows are sorted by it */
    struct amount recent;
    struct amount all;
};

typedef VECTOR(struct snapshot_row) snapshot_rows;

struct snapshot {
    struct watch *watch;
    bool shows_all; /* the whole recording, and not only the window */
    uint64_t span_ns;
    struct call_tree trees[METRICS]; /* empty unless watch_has_functions() */
    snapshot_rows waits;             /* idle threads' come last */
    uint64_t waited_ns;
    snapshot_rows kernels;
    snapshot_rows sites;
    struct amount gpu;
    uint64_t held_bytes;
};

void snapshot_take(struct snapshot *snapshot, struct watch *watch, bool shows_all);
void snapshot_deinit(struct snapshot *snapshot);
