/* nvprof's files hold a number for each API function. Its last release knew those of CUDA 12.9, so
 * the lists are final. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct nvvp_function {
    bool is_driver;
    uint32_t number; /* 0: nvprof has none for it */
};

/* A variant that nvprof does not know, such as a later "_v2", gets the plain function's number. */
struct nvvp_function nvvp_function_named(const char *name);

/* These are to be freed. The plain name has no suffix such as "_v2" or "_ptsz". */
char *nvvp_function_name(struct nvvp_function function);
char *nvvp_plain_name(const char *name);
