/* Function names from ELF symbol tables, and for PLT entries. A zeroed table is empty. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/ranges.h"

struct table_name {
    const char *text;
    bool is_global;
    bool is_label; /* as opposed to a function */
};

struct symbol_table {
    range_set ranges;
    VECTOR(struct table_name) names;
    VECTOR(char *) made_names;
};

/* Either file may be closed. Both must outlive the table. */
void symbol_table_init(struct symbol_table *table, const struct elf_file *binary,
                       const struct cfi_tables *cfi, const struct elf_file *debug);
void symbol_table_deinit(struct symbol_table *table);

/* Returns the name of the function that holds `address`, or NULL. A symbol's size is respected:
 * in a stripped file, the nearest exported name is usually the wrong one. */
const char *symbol_table_find(const struct symbol_table *table, uint64_t address);
