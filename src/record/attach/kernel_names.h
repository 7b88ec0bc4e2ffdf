/* The kernel's functions, from /proc/kallsyms. A zeroed table is empty. */
#pragma once

#include "base/vector.h"

#include <stdbool.h>
#include <stdint.h>

struct kernel_function {
    uintptr_t start; /* only the low half, on a 64-bit kernel under a 32-bit recorder */
    uint32_t name;
};

struct kernel_names {
    VECTOR(struct kernel_function) functions;
    VECTOR(char) text;
};

/* Returns false if the kernel has no list, or hides the addresses. */
bool kernel_names_load(struct kernel_names *names);
void kernel_names_deinit(struct kernel_names *names);

/* Returns a number for the function at `address`, or 0 if none is known there. */
uint32_t kernel_names_find(const struct kernel_names *names, uint64_t address);

static inline const char *kernel_name(const struct kernel_names *names, uint32_t function)
{
    return function ? names->text.items + function : "";
}
