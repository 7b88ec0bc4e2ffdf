#include "cli/attach_summary.h"

#include "base/message.h"
#include "journal/sampler_name.h"

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

void attach_summary_print(const struct attach_summary *summary)
{
    message("%lu samples in %.1f s from the %s", (unsigned long)summary->samples,
            (double)summary->elapsed_ns / NS_PER_SECOND, sampler_name(summary->sampler));
    if (!summary->samples)
        return;
    /* Rounding up would hide a stack that is not. */
    message_more("%.1f%% of stacks are complete; the recorder used %.1f%% of a CPU",
                 (double)(uint64_t)(10 * percent(summary->complete, summary->samples)) / 10,
                 percent(summary->own_cpu_ns, summary->elapsed_ns));
    for (size_t i = 0; i < ATTACH_BUSIEST && summary->busiest[i].ns; i++)
        message_more("%5.1f%%  %s (%d)", percent(summary->busiest[i].ns, summary->sampled_ns),
                     summary->busiest[i].name, summary->busiest[i].pid);
}
