/* Evaluates the DWARF expressions that call frame information uses, in bounded time. */
#pragma once

#include "unwind/cfi.h"

/* `initial`, if not NULL, is on the stack at the start. Fails on a register that is not known. */
bool expression_evaluate(struct unwind_target *target, const struct unwind_registers *registers,
                         const struct cfi_rule *rule, const uint64_t *initial, uint64_t *result);
