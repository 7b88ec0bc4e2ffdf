#pragma once

#include "journal/format.h"

/* For one that works from outside. It reads well after "from the". */
static inline const char *sampler_name(enum journal_sampler sampler)
{
    return sampler == SAMPLER_PERF          ? "perf sampler"
           : sampler == SAMPLER_PERF_CYCLES ? "perf sampler, by cycles"
           : sampler == SAMPLER_PTRACE      ? "ptrace sampler"
                                            : "ptrace sampler, with kernel frames";
}
