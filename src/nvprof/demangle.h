#pragma once

/* Returns the name as nvprof prints it (the caller frees it), or NULL if nvprof may misread it. */
char *demangle_as_nvprof(const char *symbol);
