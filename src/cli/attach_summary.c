#include "cli/attach_summary.h"

#include "base/message.h"
#include "journal/sampler_name.h"

/* Integer math, as a board may lack floating point. Rounding down avoids a false "100.0%". */
#define TENTHS "%lu.%lu"
#define IN_TENTHS(tenths) (unsigned long)((tenths) / 10), (unsigned long)((tenths) % 10)
#define PERCENT(part, whole) IN_TENTHS(1000 * (part) / GREATER(whole, 1))

void attach_summary_print(const struct attach_summary *summary)
{
    message("%lu samples in " TENTHS " s from the %s", (unsigned long)summary->samples,
            IN_TENTHS((summary->elapsed_ns + 50 * NS_PER_MS) / (100 * NS_PER_MS)),
            sampler_name(summary->sampler));
    if (!summary->samples)
        return;
    message_more(TENTHS "%% of stacks are complete; the recorder used " TENTHS "%% of a CPU",
                 PERCENT(summary->complete, summary->samples),
                 PERCENT(summary->own_cpu_ns, summary->elapsed_ns));
    for (size_t i = 0; i < ATTACH_BUSIEST && summary->busiest[i].ns; i++)
        message_more("%3lu.%lu%%  %s (%d)", PERCENT(summary->busiest[i].ns, summary->sampled_ns),
                     summary->busiest[i].name, summary->busiest[i].pid);
}
