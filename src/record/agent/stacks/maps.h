/* Reads /proc/self/maps. Signal-safe; changes errno. */
#pragma once

#include "base/proc_text.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct mapped_file {
    uintptr_t start; /* where the file's first byte is mapped */
    char path[PATH_MAX];
};

/* Returns whether to go on. It runs within descriptors_use(). */
typedef bool maps_visitor(void *context, const struct mapped_range *range);

/* Returns false if there is no /proc. */
bool maps_visit(maps_visitor *visitor, void *context);

bool maps_is_journal(const struct mapped_range *range);

/* Finds the file that is mapped at `address`. */
bool maps_find(uintptr_t address, struct mapped_file *file);
