/* Writes one process's CUDA events as a file of nvprof's. */
#pragma once

#include "analysis/timeline.h"

#include <stdio.h>

#define NVVP_UNKNOWN_DEVICE "GPU" /* in a recording that does not name it */

/* Returns a temporary file that holds it, or NULL. */
FILE *nvvp_export(const struct timeline *timeline, struct error *error);

/* What such a file holds for a kernel, to be freed: its symbol, unless nvprof could misread that.
 */
char *nvvp_kernel_name(const char *symbol);
