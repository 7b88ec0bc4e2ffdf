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

/* Calls `function`, and returns false if it faults. For memory that another thread may unmap at any
 * time, when a system call per page would cost too much. This is a last resort, because a debugger
 * stops at the fault. */
bool memory_try(void (*function)(void *), void *argument);

/* Call when the thread's signal mask may have changed: memory_try() caches that mask. */
void memory_forget_mask(void);

/* Call from a fault handler. If the fault is within memory_try(), jumps back there. */
void memory_rescue(const void *context);
