/* Source lines and inlined functions, from DWARF. */
#pragma once

#include "base/string_pool.h"
#include "symbols/locate.h"

#define MAX_INLINE_DEPTH 128

/* Strings are IDs in the pool that the look-up was given; 0 is unknown. */
struct symbol {
    uint32_t name; /* the linkage name, if the function has one */
    uint32_t file;
    uint32_t line;
    /* Where the function is defined, which distinguishes it from others of the same name. */
    uint32_t home; /* the file's base name */
    uint32_t home_line;
    bool inlined;
    uint64_t start; /* the function's address, if it has no name */
};

/* Returns NULL if the file has no DWARF. The file must outlive the result. */
struct debug_info *debug_info_open(const struct elf_file *file, const struct symbol_paths *paths);
void debug_info_close(struct debug_info *info);

/* Fills `symbols`, innermost function first. Returns how many: 0 if `address` is not covered. */
size_t debug_info_find(struct debug_info *info, uint64_t address, struct string_pool *strings,
                       struct symbol symbols[MAX_INLINE_DEPTH]);
