/* The names of GPU runtimes' error codes. */
#pragma once

#include "journal/format.h"

/* Such as "CL_INVALID_VALUE" or "error 719". To be freed. */
char *api_error_name(enum span_domain domain, int32_t error);
