/* The names of GPU runtimes' error codes. */
#pragma once

#include "journal/format.h"

/* Such as "CL_INVALID_VALUE" or "error 9999", for what `function` returned. To be freed. */
char *api_error_name(enum span_domain domain, const char *function, int32_t error);

/* Whether it tells of a kernel's fault, after which the context is of no more use. */
bool api_error_is_fault(enum span_domain domain, int32_t error);

enum failed_free {
    FREE_WAS_INVALID,
    FREE_WAS_DENIED,   /* for the moment, as while a graph is captured */
    FREE_WAS_TOO_LATE, /* every call fails by now, so the program has done all that it can */
};

/* `error` is CUDA's, or 0 for an invalid handle. */
enum failed_free api_failed_free(int32_t error);

/* The name of a shortage's error, which tells its runtime: only OpenCL's are negative. */
static inline char *api_shortage_name(int32_t error)
{
    return api_error_name(error < 0 ? DOMAIN_OPENCL : DOMAIN_CUDA, "", error);
}
