/* For CPUs that CUDA does not run on. */
#include "probes/cuda/watch.h"

#include <stddef.h>

void *cuda_watch_lookup(void *library, const char *name, const void *caller)
{
    (void)library, (void)name, (void)caller;
    return NULL;
}
