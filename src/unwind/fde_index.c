#include "unwind/fde_index.h"

#include "base/vector.h"
#include "unwind/fde.h"

/* Both are offsets from the start of .eh_frame, which the index gives as its own address. */
struct row {
    int32_t function;
    int32_t entry;
};

struct header {
    uint8_t version;
    uint8_t encodings[3]; /* of the next two, and of the rows */
    int32_t section;
    uint32_t count;
};

DEFINE_ORDER(compare_rows, struct row, UP(function))

void fde_index_build(struct cfi_tables *tables)
{
    const uint64_t base = tables->frames.address;
    VECTOR(struct row) rows = {0};
    struct fde fde;
    for (uint64_t entry = base; entry; entry = fde_next_entry(tables, entry))
        if (fde_read(tables, entry, &fde) && fde.end > fde.start)
            *VECTOR_ADD(&rows) = (struct row){(int32_t)(fde.start - base), (int32_t)(entry - base)};
    VECTOR_SORT(&rows, compare_rows);

    const uint8_t relative = PE_INDEX_RELATIVE | PE_S32;
    size_t size = sizeof(struct header) + rows.count * sizeof(struct row);
    struct header *header = alloc_zeroed(size, 1);
    *header =
        (struct header){FDE_INDEX_VERSION, {relative, PE_U32, relative}, 0, (uint32_t)rows.count};
    if (rows.count)
        memcpy(header + 1, rows.items, rows.count * sizeof(struct row));
    VECTOR_FREE(&rows);
    uint32_t *words = (uint32_t *)header;
    for (size_t i = 1; tables->big_endian != HOST_IS_BIG_ENDIAN && i < size / sizeof *words; i++)
        words[i] = __builtin_bswap32(words[i]);
    tables->index_address = base;
    tables->index = (struct unwind_view){(const uint8_t *)header, base, size};
}
