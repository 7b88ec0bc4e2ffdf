#pragma once

/* For a thread that the C library has started by itself. Call it from near the top of its stack. */
void thread_hooks_adopt(void);
