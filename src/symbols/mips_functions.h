/* Where the functions of a stripped MIPS file start, since it has no unwind tables to say so. */
#pragma once

#include "symbols/symbol_table.h"

/* Returns NULL unless the file has MIPS code that can be read. Both arguments must outlive it. */
struct mips_functions *mips_functions_open(const struct elf_file *file,
                                           const struct symbol_table *names);
void mips_functions_close(struct mips_functions *functions);

/* Returns `address` itself if nothing better is known. */
uint64_t mips_functions_start(struct mips_functions *functions, uint64_t address);
