/* The wording of GPU findings: each names a cause of wasted time. */
#include "base/text.h"
#include "model/api_errors.h"
#include "views/text/sections.h"

#define SITE_WIDTH 70

static char *short_site(struct profile *profile, uint32_t stack, const char *api,
                        enum site_form form)
{
    AUTO_FREE char *site = site_name(&profile->frames, stack, api, form);
    return text_fit(*site ? site : "an unknown place", SITE_WIDTH);
}

static struct figure times(uint64_t count)
{
    struct figure figure = {"once"};
    if (count != 1)
        snprintf(figure.text, sizeof figure.text, "%.25s times", figure_count(count).text);
    return figure;
}

static char *describe_host_work(struct profile *profile, const struct finding *finding,
                                const char *site)
{
    AUTO_FREE char *next =
        finding->next_stack ? short_site(profile, finding->next_stack, finding->next_api, SITE_LINE)
                            : NULL;
    AUTO_FREE char *doing =
        next ? alloc_printf("worked, most of all in %s, before the launch at %s", site, next)
             : alloc_printf("worked or waited before the launch in %s", site);
    return alloc_printf("The GPU stood idle %s while the host %s. Shorten that, or give the "
                        "GPU its next work first.",
                        times(finding->count).text, doing);
}

static char *describe_launching(const struct finding *finding, const char *site)
{
    AUTO_FREE char *others =
        alloc_printf(" and %s other %s", figure_count(finding->other_sites).text,
                     finding->other_sites == 1 ? "place" : "places");
    return alloc_printf(
        "Launch-bound: %s launches from %s%s ran for %s each, after a gap of %s "
        "(wider for being recorded). Join them into fewer, or replay them as a graph.",
        figure_count(finding->count).text, site, finding->other_sites ? others : "",
        figure_time(finding->busy_ns / finding->count).text,
        figure_time(finding->cost_ns / finding->count).text);
}

char *text_finding(struct profile *profile, const struct finding *finding)
{
    AUTO_FREE char *site = short_site(profile, finding->stack, finding->api, SITE_WITH_FUNCTION);
    AUTO_FREE char *error = NULL;
    switch (finding->kind) {
    case FINDING_HOST_WORK:
        return describe_host_work(profile, finding, site);
    case FINDING_LAUNCH_BOUND:
        return describe_launching(finding, site);
    case FINDING_PAGEABLE_COPY:
        return alloc_printf(
            "%s went to or from pageable memory in %s large %s in %s, at %s/s. Pinned memory, from "
            "cudaMallocHost, copies faster and lets the host go on.",
            figure_bytes(finding->bytes).text, figure_count(finding->count).text,
            finding->count == 1 ? "copy" : "copies", site,
            figure_bytes(
                (uint64_t)LESSER(1e9 * (double)finding->bytes / (double)finding->cost_ns, 1e18))
                .text);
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

void text_gpu_findings(const struct page *page, struct profile *profile)
{
    if (!profile->gpu.findings.count)
        return;
    page_gap(page);
    page_paragraph(page, STYLE_BOLD, "", "Findings, by what they cost");
    VECTOR_EACH(finding, &profile->gpu.findings) {
        AUTO_FREE char *cost = alloc_printf("%9s  ", figure_time(finding->cost_ns).text);
        AUTO_FREE char *sentence = text_finding(profile, finding);
        page_paragraph(page, STYLE_PLAIN, cost, "%s", sentence);
    }
}
