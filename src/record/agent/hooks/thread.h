#pragma once

#include <stdbool.h>

/* Set while the threads that the calling one starts are to run without the agent. */
extern __thread bool thread_hooks_are_off;

/* For a thread that the C library has started by itself. Call it from near the top of its stack. */
void thread_hooks_adopt(void);
