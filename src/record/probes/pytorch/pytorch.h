/* PyTorch's tensors, and the forward line of each part of a backward pass.
 *
 * PyTorch's libraries call a few of their own functions through the dynamic linker, so the agent
 * can stand in front of those. Each is known by its mangled name, which spells out its parameters:
 * a release that changes them simply calls no hook. Operators need no hook, since the reader knows
 * them from the native stack. PyTorch's own callbacks for operators would slow a step by 13%. */
#pragma once

#include "record/agent/runtimes.h"

void pytorch_start(char **environment);

/* The rest is internal to the probe. */

extern struct pytorch_choices {
    bool follows_backward;
    bool follows_gpu_tensors;
    bool follows_cpu_tensors;
} pytorch;

void autograd_forked(void);

void *pytorch_find(const char *symbol, const void *hook, const void *return_address);

/* Within the hook of that name: PyTorch's own function. */
#define ORIGINAL(hook, symbol)                                               \
    ({                                                                       \
        static __typeof__(hook) *known;                                      \
        __typeof__(hook) *found = __atomic_load_n(&known, __ATOMIC_RELAXED); \
        if (UNLIKELY(!found)) {                                              \
            found = pytorch_find(symbol, hook, __builtin_return_address(0)); \
            __atomic_store_n(&known, found, __ATOMIC_RELAXED);               \
        }                                                                    \
        found;                                                               \
    })
