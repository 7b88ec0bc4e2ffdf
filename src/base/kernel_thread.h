/* Starts a thread with a raw clone, unknown to the C library. Signal-safe. */
#pragma once

/* The new thread calls the function in `top[0]` with the argument in `top[1]`, on the stack below
 * `top`, and exits when the function returns. `top` must have room for eight words, and be aligned
 * to 16 bytes. Returns the thread's ID, or a negative errno value. */
__attribute__((visibility("hidden"))) long kernel_start_thread(long flags, void **top);
