/* Finds the processes that have gone, and reads CPU clocks, so that readers can tell how much time
 * the samples have missed. */
#pragma once

#include "record/attach/targets.h"

/* Enters the processes that are there at the start. */
void cpu_accounting_begin(struct attachment *attachment);

/* Call this a few times a second, after the sampler has caught up. */
void cpu_accounting_update(struct attachment *attachment);

/* Removes every target. */
void cpu_accounting_end(struct attachment *attachment);
