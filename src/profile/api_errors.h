/* The names of GPU runtimes' error codes. */
#pragma once

#include "journal/format.h"

/* Such as "CL_INVALID_VALUE" or "error 719". To be freed. */
char *api_error_name(enum span_domain domain, int32_t error);

/* The same for a shortage, whose error tells its runtime: only OpenCL's are negative. */
static inline char *api_shortage_name(int32_t error)
{
    return api_error_name(error < 0 ? DOMAIN_OPENCL : DOMAIN_CUDA, error);
}
