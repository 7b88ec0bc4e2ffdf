/* Signal-safe. */
#pragma once

#include "base/text.h"
#include "journal/format.h"

/* MODULE_FLAGS, for a file's base name. */
static inline uint32_t module_flags_for(const char *name)
{
    return text_starts_with(name, "libstackfall.") || text_starts_with(name, "libstackfall-")
               ? MODULE_IS_STACKFALL
               : 0;
}
