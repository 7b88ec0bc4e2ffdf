/* nvprof's files identify each API function by its callback ID. nvprof's last release knew the
 * functions of CUDA 12.9, so the lists of IDs are final. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct nvvp_function {
    bool is_driver;
    uint32_t number; /* the callback ID; 0 if nvprof has none */
};

/* A variant that nvprof does not know, such as a later "_v2", gets the plain function's number. */
struct nvvp_function nvvp_function_named(const char *name);

/* The caller frees both results. The plain name has no suffix such as "_v2" or "_ptsz". */
char *nvvp_function_name(struct nvvp_function function);
char *nvvp_plain_name(const char *name);
