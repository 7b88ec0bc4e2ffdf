/* Finds and parses the entries of .eh_frame, through the sorted table in .eh_frame_hdr.
 * Nothing is parsed ahead of need: GPU libraries have millions of entries. */
#pragma once

#include "unwind/machine.h"

/* A frame description entry, with what it needs from its common entry. */
struct fde {
    uint64_t start;
    uint64_t end;
    struct cursor initial_instructions;
    struct cursor instructions;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_column;
    uint8_t pointer_encoding;
    bool is_signal_frame;
};

/* Returns the address of .eh_frame that the index names, or 0. Needs no `frames` view. */
uint64_t fde_section_address(const struct cfi_tables *tables);

/* Finds the entry that covers `address`. */
bool fde_find(const struct cfi_tables *tables, uint64_t address, struct fde *fde);

/* Reads an address operand from the entry's instructions. */
uint64_t fde_read_address(const struct cfi_tables *tables, const struct fde *fde,
                          struct cursor *instructions);
