#pragma once

#include "journal/format.h"

/* Names a sampler that works from outside the process, in words that can follow "from the". */
static inline const char *sampler_name(enum journal_sampler sampler)
{
    return sampler == SAMPLER_PERF          ? "perf sampler"
           : sampler == SAMPLER_PERF_CYCLES ? "perf sampler, by cycles"
           : sampler == SAMPLER_PTRACE      ? "ptrace sampler"
                                            : "ptrace sampler, with kernel frames";
}
