/* Detects processes that have ended, and reads CPU clocks, so that the report can tell how much
 * time the samples missed. */
#pragma once

#include "record/attach/targets.h"

/* Adds the processes that exist at the start as targets. */
void cpu_accounting_begin(struct attachment *attachment);

/* Call this a few times a second, after the sampler has caught up. */
void cpu_accounting_update(struct attachment *attachment);

/* Removes every target. */
void cpu_accounting_end(struct attachment *attachment);
