#include "views/text/rows.h"

struct row *rows_at(struct rows *rows, const void *item, const char *const labels[ROW_LABELS])
{
    struct row fresh = {.first = item, .order = rows->all.count};
    uint64_t ids[ROW_LABELS];
    for (size_t i = 0; i < ROW_LABELS; i++) {
        ids[i] = string_pool_add(&rows->strings, labels[i]);
        fresh.labels[i] = string_pool_text(&rows->strings, (uint32_t)ids[i]);
    }
    return VECTOR_ENTRY(&rows->all, &rows->index, ids[0] << 32 | ids[1], ids[2], fresh);
}

DEFINE_ORDER(compare_rows, struct row, DOWN(sums[0]) ?: UP(order))

void rows_sort(struct rows *rows)
{
    VECTOR_SORT(&rows->all, compare_rows);
}

void rows_deinit(struct rows *rows)
{
    VECTOR_FREE(&rows->all);
    string_pool_deinit(&rows->strings);
    map_deinit(&rows->index);
}
