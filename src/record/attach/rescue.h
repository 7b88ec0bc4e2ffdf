/* Keeps deleted or replaced binaries in base/kept_files.h, so that their code can be named later. A
 * file that is still at its path is never held open: that could block an unmount. */
#pragma once

#include "record/attach/binaries.h"

/* Keeps the deleted files that a live process has mapped. `seen` is private to this function. */
void rescue_from_process(struct binaries *seen, int pid);

/* Keeps those of a sampler's loaded binaries whose files are gone or unreachable. */
void rescue_loaded(const struct binaries *binaries);
