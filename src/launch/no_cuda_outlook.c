/* The command for a board has no reader of ELF files, and no CUDA probe. */
#include "launch/cuda_outlook.h"

#include <stddef.h>

const char *cuda_outlook(const char *program)
{
    (void)program;
    return NULL;
}
