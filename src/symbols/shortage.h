/* When libdw runs out of memory, it either crashes or silently finds no names. Put calls of it
 * between these two, which turn the crash into the usual out-of-memory message. shortage_came()
 * returns whether memory ran out without a crash. */
#pragma once

#include <stdbool.h>

void shortage_watch(void);
bool shortage_came(void);

/* Notes whether errno is ENOMEM. Call it between those two, before anything overwrites errno. */
void shortage_look(void);
