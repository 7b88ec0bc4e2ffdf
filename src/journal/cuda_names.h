/* Facts about CUDA that the probe and the reader share. */
#pragma once

#include "base/macros.h"
#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

#define KIND_DEVICE "cuda_device"
#define KIND_MANAGED "cuda_managed"
#define KIND_PINNED "cuda_pinned"

#define NAME_CUDA_FILL "[CUDA memset]"
#define CUDA_COPY_DIRECTIONS 11

/* `direction` is a CUpti_ActivityMemcpyKind. */
static inline const char *cuda_copy_name(uint64_t direction)
{
    static const char *const names[CUDA_COPY_DIRECTIONS] = {
        "[CUDA memcpy Unknown]", "[CUDA memcpy HtoD]", "[CUDA memcpy DtoH]", "[CUDA memcpy HtoA]",
        "[CUDA memcpy AtoH]",    "[CUDA memcpy AtoA]", "[CUDA memcpy AtoD]", "[CUDA memcpy DtoA]",
        "[CUDA memcpy DtoD]",    "[CUDA memcpy HtoH]", "[CUDA memcpy PtoP]"};
    return names[direction < COUNT_OF(names) ? direction : 0];
}

/* Whether the function belongs to the runtime API, as opposed to the driver API. */
static inline bool cuda_is_runtime_function(const char *name)
{
    return text_starts_with(name, "cuda") || text_starts_with(name, "__cuda");
}
