/* The record-only build for boards has no libelf, and no CUDA probe. */
#include "record/launch/cuda_preflight.h"

#include <stddef.h>

const char *cuda_preflight(const char *program)
{
    (void)program;
    return NULL;
}
