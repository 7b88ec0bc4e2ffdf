/* Tells whether memory can be read, without risking a fault. Signal-safe; changes errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void memory_start(void);

/* Costs a system call for each page. */
bool memory_is_readable(uintptr_t address, size_t size);

/* Whether the word is readable and has that value. The kernel does the reading, so this is safe
 * even while another thread unmaps it. Costs a system call. */
bool memory_holds(const uint32_t *word, uint32_t value);
