#pragma once

#include <stdbool.h>

/* While this is set, threads that the calling thread creates run without the agent. */
extern __thread bool thread_hooks_are_off;

/* Starts the agent on a thread that the C library created itself. Call near its outermost frame. */
void thread_hooks_adopt(void);
