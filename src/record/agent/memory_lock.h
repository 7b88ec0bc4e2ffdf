/* mlockall() for the program's memory alone. The kernel's own would count the agent's address space
 * against `ulimit -l`, and make all of it resident. */
#pragma once

/* Returns as mlockall() does. */
int memory_lock_all(int flags);
