/* GCC links static programs without .eh_frame_hdr. This makes one. It is not for the agent, and
 * unlike the rest of unwind/, it allocates. */
#pragma once

#include "unwind/machine.h"

/* `tables->frames` must be exactly .eh_frame. Sets the index, whose data is to be freed. It holds
 * no absolute address, so it can be moved along with the frames. */
void fde_index_build(struct cfi_tables *tables);
