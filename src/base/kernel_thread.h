/* A thread that the C library knows nothing of. Signal-safe. */
#pragma once

/* Calls clone. The new thread begins at the function that `top[0]` holds, with the argument in
 * `top[1]`, on the stack below `top`, and ends when that returns. `top` has room for eight words,
 * and is aligned to 16 bytes. Returns the thread's ID, or an error as its negative. */
__attribute__((visibility("hidden"))) long kernel_start_thread(long flags, void **top);
