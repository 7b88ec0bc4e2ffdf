/* Bytes under the stacks that allocated them. A GPU's objects end in their kind, as in "[cl_mem]".
 */
#pragma once

#include "profile/profile.h"

/* Of all that was allocated, or of the leaks and what was held at death. The tree is finished, and
 * needs call_tree_deinit(). */
void memory_call_tree(struct profile *profile, bool only_unfreed, struct call_tree *tree);
