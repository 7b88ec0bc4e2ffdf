/* Turns the addresses of one module into functions, lines and inlined frames. */
#pragma once

#include "symbols/debug_info.h"

/* Returns NULL, with the reason in `status`, if no file of that build can be found. */
struct symbolizer *symbolizer_open(const struct module_identity *module,
                                   const struct symbol_paths *paths, enum module_status *status);
void symbolizer_close(struct symbolizer *symbolizer);

/* Fills `symbols`, innermost function first, and returns how many: at least one. `strings` must
 * be the same pool at every call. */
size_t symbolizer_find(struct symbolizer *symbolizer, uint64_t address, struct string_pool *strings,
                       struct symbol symbols[MAX_INLINE_DEPTH]);
