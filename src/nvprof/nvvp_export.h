/* Writes one process's CUDA events in nvprof's file format. */
#pragma once

#include "analysis/timeline.h"

#include <stdio.h>

#define NVVP_UNKNOWN_DEVICE "GPU" /* if the recording has no name for the device */

/* Returns the database as an open temporary file, or NULL on failure. */
FILE *nvvp_export(const struct timeline *timeline, struct error *error);

/* Returns the name to store for a kernel, which the caller frees: the symbol, or the demangled name
 * if nvprof could misread the symbol. */
char *nvvp_kernel_name(const char *symbol);
