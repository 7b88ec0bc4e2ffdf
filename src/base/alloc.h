/* Heap memory for the reading side. Running out ends the command with a message, so callers do
 * not check. Never used inside a profiled program. */
#pragma once

#include "base/macros.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

/* The status with which the process exits when memory runs out. */
extern int alloc_failure_status;

_Noreturn void alloc_fail(void);
void *alloc_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *alloc_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
char *alloc_printf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
char *alloc_vprintf(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));

static inline void alloc_release(void *pointer_to_block)
{
    free(*(void **)pointer_to_block);
}

/* Frees a local pointer at the end of its scope. */
#define AUTO_FREE __attribute__((cleanup(alloc_release)))
