/* Runs an FDE's call frame instructions, to get the row of rules that holds at one address. */
#pragma once

#include "unwind/fde.h"

enum cfi_rule_kind {
    CFI_SAME_VALUE, /* also for a register that the entry does not mention */
    CFI_UNDEFINED,
    CFI_AT_OFFSET, /* saved at the CFA plus `offset` */
    CFI_IS_OFFSET, /* the CFA plus `offset` */
    CFI_REGISTER,  /* register `number` plus `offset` */
    CFI_AT_EXPRESSION,
    CFI_IS_EXPRESSION,
};

struct cfi_rule {
    uint8_t kind;
    uint8_t number;
    uint32_t expression_size;
    union {
        int64_t offset;
        const uint8_t *expression;
    };
};

struct cfi_row {
    struct cfi_rule cfa; /* CFI_REGISTER or CFI_IS_EXPRESSION */
    struct cfi_rule registers[UNWIND_REGISTERS];
};

bool cfi_row_at(const struct cfi_tables *tables, const struct fde *fde, uint64_t address,
                struct cfi_row *row);
