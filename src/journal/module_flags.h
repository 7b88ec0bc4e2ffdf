/* Recognises Stackfall's own libraries. Signal-safe. */
#pragma once

#include "base/text.h"
#include "journal/format.h"

/* Returns the MODULE_FLAGS for a file with this base name. */
static inline uint32_t module_flags_for(const char *name)
{
    return text_starts_with(name, "libstackfall.") || text_starts_with(name, "libstackfall-")
               ? MODULE_IS_STACKFALL
               : 0;
}
