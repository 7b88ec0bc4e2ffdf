/* An mlockall() that locks only the program's memory. The real one would count the agent's address
 * space against `ulimit -l`, and make all of it resident. */
#pragma once

/* Returns as mlockall() does. */
int memory_lock_all(int flags);
