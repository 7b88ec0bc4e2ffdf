/* The command for a board has no reader of ELF files, and no CUDA probe. */
#include "record/launch/cuda_preflight.h"

#include <stddef.h>

const char *cuda_preflight(const char *program)
{
    (void)program;
    return NULL;
}
