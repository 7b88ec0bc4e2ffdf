/* The wording of GPU findings: each names a cause of wasted time, and advice that fits the program.
 */
#include "base/text.h"
#include "model/api_errors.h"
#include "model/pytorch.h"
#include "views/text/waits.h"

static char *known_site(struct profile *profile, uint32_t stack, const char *api,
                        enum site_form form)
{
    AUTO_FREE char *site = site_name(&profile->frames, stack, api, form);
    return alloc_printf("%s", *site ? site : "an unknown place");
}

static struct figure times(uint64_t count)
{
    struct figure figure = {"once"};
    if (count != 1)
        snprintf(figure.text, sizeof figure.text, "%.25s times", figure_count(count).text);
    return figure;
}

static bool is_pytorch(const struct profile *profile, const struct finding *finding)
{
    const char *pool = owners_pool_in(profile->recording, finding->stack);
    return pool && text_equals(pool, POOL_OF_PYTORCH);
}

static char *describe_host_work(struct profile *profile, const struct finding *finding,
                                const char *site)
{
    const struct wait_cause *cause = waits_starving(profile, finding);
    if (cause) {
        AUTO_FREE char *wait = text_starving(profile, cause);
        return alloc_printf("The GPU stood idle %s while the host waited at %s",
                            times(finding->count).text, wait);
    }
    AUTO_FREE char *next =
        finding->next_stack ? known_site(profile, finding->next_stack, finding->next_api, SITE_LINE)
                            : NULL;
    AUTO_FREE char *doing =
        next ? alloc_printf("worked, most of all in %s, before the launch at %s", site, next)
             : alloc_printf("worked or waited before the launch in %s", site);
    return alloc_printf("The GPU stood idle %s while the host %s. Shorten that, or give the "
                        "GPU its next work first.",
                        times(finding->count).text, doing);
}

static const char *launch_advice(const struct profile *profile, const struct finding *finding)
{
    if (strstr(finding->api, "GraphLaunch"))
        return "Put more work into each graph, such as several steps.";
    if (is_pytorch(profile, finding))
        return "Try larger batches, torch.compile or CUDA graphs.";
    if (finding->is_of_transfers)
        return "Move the data in fewer, larger pieces.";
    return finding->domain == DOMAIN_CUDA ? "Join them into fewer, or replay them as a graph."
                                          : "Join them into fewer, and wait for them less often.";
}

static char *describe_launching(struct profile *profile, const struct finding *finding,
                                const char *site)
{
    AUTO_FREE char *other =
        finding->other_sites == 1
            ? known_site(profile, finding->other_stack, finding->other_api, SITE_WITH_FUNCTION)
            : NULL;
    AUTO_FREE char *others =
        other ? alloc_printf(" and %s", other)
              : alloc_printf(" and %s other places", figure_count(finding->other_sites).text);
    bool is_graph = strstr(finding->api, "GraphLaunch");
    return alloc_printf(
        "Launch-bound: %s %s from %s%s %s %s%s, after a gap of %s (wider for "
        "being recorded). %s",
        figure_count(finding->count).text, is_graph ? "graph launches" : "launches", site,
        finding->other_sites > (other && text_equals(other, site)) ? others : "",
        is_graph ? "each began with" : "ran for",
        figure_time(finding->busy_ns / finding->count).text, is_graph ? " of work" : " each",
        figure_time(finding->cost_ns / finding->count).text, launch_advice(profile, finding));
}

char *text_gpu_finding(struct profile *profile, const struct finding *finding)
{
    AUTO_FREE char *site = known_site(profile, finding->stack, finding->api, SITE_WITH_FUNCTION);
    AUTO_FREE char *error = NULL;
    switch (finding->kind) {
    case FINDING_HOST_WORK:
        return describe_host_work(profile, finding, site);
    case FINDING_LAUNCH_BOUND:
        return describe_launching(profile, finding, site);
    case FINDING_STALL:
        return alloc_printf(
            "%s in %s made the host wait for the GPU %s, for %s each. The GPU then stood idle "
            "until "
            "the host had caught up. Keep the value on the GPU and fetch it less often, or copy "
            "pinned memory with non_blocking=True.",
            recording_text(profile->recording,
                           pytorch_called_operator(profile->recording, finding->stack)),
            site, times(finding->count).text,
            figure_time(finding->waited_ns / finding->count).text);
    case FINDING_LATE_RANK:
        return alloc_printf(
            "The other ranks wait for rank %u: it came last to %s of %s collectives, "
            "most of all in %s.",
            finding->rank, figure_count(finding->count).text,
            figure_count(profile->gpu.collectives.matched).text, site);
    case FINDING_PAGEABLE_COPY:
        return alloc_printf(
            "%s went to or from pageable memory in %s large %s in %s, at %s/s. Pinned memory, from "
            "%s, copies faster and lets the host go on.",
            figure_bytes(finding->bytes).text, figure_count(finding->count).text,
            finding->count == 1 ? "copy" : "copies", site,
            figure_bytes(
                (uint64_t)LESSER(1e9 * (double)finding->bytes / (double)finding->cost_ns, 1e18))
                .text,
            is_pytorch(profile, finding) ? "pin_memory=True" : "cudaMallocHost");
    case FINDING_THRASHING:
        return alloc_printf("Unified memory from %s thrashes: %s moved, and one page went to a "
                            "GPU %s. Keep it on one side for longer, or use cudaMemAdvise.",
                            site, figure_bytes(finding->bytes).text, times(finding->count).text);
    default:
        error = api_error_name(finding->domain, finding->api, finding->error);
        return alloc_printf("%s failed %s with %s, in %s.", finding->api,
                            times(finding->count).text, error, site);
    }
}
