/* Reads /proc/self/maps. Signal-safe; changes errno. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct mapped_file {
    uintptr_t start; /* where the file's first byte is mapped */
    char path[PATH_MAX];
};

/* Finds the file that is mapped at `address`. */
bool maps_find(uintptr_t address, struct mapped_file *file);
