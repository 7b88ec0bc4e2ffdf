/* Adds the code that has lost its file to base/kept_files.h. A file that still has its name is
 * never held, since that could keep the program from unmounting its disk. */
#pragma once

#include "record/attach/binaries.h"

/* Looks at what a living process has mapped. `seen` is for this function alone. */
void rescue_from_process(struct binaries *seen, int pid);

/* Looks at what a sampler has loaded. */
void rescue_loaded(const struct binaries *binaries);
