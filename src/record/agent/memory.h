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

/* For reading what another thread may unmap at any moment, where a system call for each page would
 * cost too much. Returns false if a fault cut `function` short. This is a last resort: a debugger
 * sees the fault. */
bool memory_try(void (*function)(void *), void *argument);

/* For when the thread's signal mask may have changed. */
void memory_forget_mask(void);

/* For a fault's handler. Does not return if the fault belongs to memory_try(). */
void memory_rescue(const void *context);
