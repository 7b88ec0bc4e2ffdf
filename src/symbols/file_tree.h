/* Finds a build among all the files below a directory, whatever their names. */
#pragma once

#include "symbols/locate.h"

/* Returns the path of the next file that may be that build, or NULL. `position` starts at 0. A
 * directory is read once, at the first call that names it. */
const char *file_tree_next(const char *directory, const struct module_identity *module,
                           size_t *position);
