/* When libdw runs out of memory, it crashes or reports a lack of names. Calls of it go between
 * these two, which turn the crash into the usual message. The second returns whether memory ran
 * short without one. */
#pragma once

#include <stdbool.h>

void shortage_watch(void);
bool shortage_came(void);

/* For between the two, before a search for files overwrites errno. */
void shortage_look(void);
