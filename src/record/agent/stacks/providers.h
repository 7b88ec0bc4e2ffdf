/* The list of runtimes that add frames of their own language to a native stack. Every function here
 * is signal-safe. */
#pragma once

#include "record/agent/probe.h"

#define MOST_PROVIDERS 4

/* Unused entries are NULL. */
extern const struct frame_provider *frame_providers[MOST_PROVIDERS];

/* Does nothing if it is listed already, or the list is full. */
void providers_add(const struct frame_provider *provider);
void providers_remove(const struct frame_provider *provider);

/* Removes any interpreter that is in the module whose code starts at this address. */
void providers_forget_module(uintptr_t code_start);

/* Both start at entry `*index`, and move it past the provider that they return. They return NULL
 * after the last. */
static inline const struct frame_provider *providers_next(size_t *index)
{
    const struct frame_provider *provider = NULL;
    while (!provider && *index < MOST_PROVIDERS)
        provider = __atomic_load_n(&frame_providers[(*index)++], __ATOMIC_ACQUIRE);
    return provider;
}

static inline const struct interpreter *providers_next_interpreter(size_t *index)
{
    for (const struct frame_provider *provider; (provider = providers_next(index));)
        if (provider->interpreter)
            return provider->interpreter;
    return NULL;
}

bool providers_have_interpreter(void);
