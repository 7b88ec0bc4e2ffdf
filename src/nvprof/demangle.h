#pragma once

/* The name as nvprof prints it, to be freed; or NULL for a name that nvprof may misread. */
char *demangle_as_nvprof(const char *symbol);
