/* The names of GPU runtimes' error codes. */
#pragma once

#include "journal/format.h"

/* Such as "CL_INVALID_VALUE" or "error 9999", for what `function` returned. To be freed. */
char *api_error_name(enum span_domain domain, const char *function, int32_t error);

/* Whether the error reports a GPU kernel's fault, which leaves the context unusable. */
bool api_error_is_fault(enum span_domain domain, int32_t error);

enum failed_free {
    FREE_WAS_INVALID,
    FREE_WAS_DENIED,   /* not allowed just now, as during graph capture */
    FREE_WAS_TOO_LATE, /* the context is dead, so the program could not have freed it */
};

/* `error` is CUDA's, or 0 for an invalid handle. */
enum failed_free api_failed_free(int32_t error);

/* Names an out-of-memory error. Its sign gives the runtime: only OpenCL's codes are negative. */
static inline char *api_shortage_name(int32_t error)
{
    return api_error_name(error < 0 ? DOMAIN_OPENCL : DOMAIN_CUDA, "", error);
}
