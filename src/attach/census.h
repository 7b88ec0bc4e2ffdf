/* Finds the processes that have gone, and reads CPU clocks, so that readers can tell how much time
 * the samples have missed. */
#pragma once

#include "attach/subjects.h"

/* Enters the processes that are there at the start. */
void census_begin(struct attachment *attachment);

/* Call this a few times a second, after the sampler has caught up. */
void census_take(struct attachment *attachment);

/* Removes every subject. */
void census_end(struct attachment *attachment);
