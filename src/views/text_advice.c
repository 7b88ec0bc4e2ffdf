/* What is worth changing, in sentences. */
#include "base/text.h"
#include "profile/api_errors.h"
#include "views/text_sections.h"

#define SITE_WIDTH 70

static char *short_site(struct profile *profile, uint32_t stack, const char *api,
                        enum site_form form)
{
    AUTO_FREE char *site = text_site(profile, stack, api, form);
    return text_fit(*site ? site : "an unknown place", SITE_WIDTH);
}

static struct figure times(uint64_t count)
{
    struct figure figure = {"once"};
    if (count != 1)
        snprintf(figure.text, sizeof figure.text, "%.25s times", figure_count(count).text);
    return figure;
}

static char *describe_host_work(struct profile *profile, const struct advice *advice,
                                const char *site)
{
    AUTO_FREE char *next =
        advice->next_stack ? short_site(profile, advice->next_stack, advice->next_api, SITE_LINE)
                           : NULL;
    AUTO_FREE char *doing =
        next ? alloc_printf("worked, most of all in %s, before the launch at %s", site, next)
             : alloc_printf("worked or waited before the launch in %s", site);
    return alloc_printf("The GPU stood idle %s while the host %s. Shorten that, or give the "
                        "GPU its next work first.",
                        times(advice->count).text, doing);
}

static char *describe_launching(const struct advice *advice, const char *site)
{
    AUTO_FREE char *others =
        alloc_printf(" and %s other %s", figure_count(advice->other_sites).text,
                     advice->other_sites == 1 ? "place" : "places");
    return alloc_printf(
        "Launch-bound: %s launches from %s%s ran for %s each, after a gap of %s "
        "(wider for being recorded). Join them into fewer, or replay them as a graph.",
        figure_count(advice->count).text, site, advice->other_sites ? others : "",
        figure_time(advice->busy_ns / advice->count).text,
        figure_time(advice->cost_ns / advice->count).text);
}

char *text_advice(struct profile *profile, const struct advice *advice)
{
    AUTO_FREE char *site = short_site(profile, advice->stack, advice->api, SITE_WITH_FUNCTION);
    AUTO_FREE char *error = NULL;
    switch (advice->kind) {
    case ADVICE_HOST_WORK:
        return describe_host_work(profile, advice, site);
    case ADVICE_LAUNCH_BOUND:
        return describe_launching(advice, site);
    case ADVICE_PAGEABLE_COPY:
        return alloc_printf(
            "%s went to or from pageable memory in %s large %s in %s, at %s/s. Pinned memory, from "
            "cudaMallocHost, copies faster and lets the host go on.",
            figure_bytes(advice->bytes).text, figure_count(advice->count).text,
            advice->count == 1 ? "copy" : "copies", site,
            figure_bytes(
                (uint64_t)LESSER(1e9 * (double)advice->bytes / (double)advice->cost_ns, 1e18))
                .text);
    case ADVICE_THRASHING:
        return alloc_printf("Unified memory from %s thrashes: %s moved, and one page went to a "
                            "GPU %s. Keep it on one side for longer, or use cudaMemAdvise.",
                            site, figure_bytes(advice->bytes).text, times(advice->count).text);
    default:
        error = api_error_name(advice->domain, advice->api, advice->error);
        return alloc_printf("%s failed %s with %s, in %s.", advice->api, times(advice->count).text,
                            error, site);
    }
}

void text_gpu_advice(const struct page *page, struct profile *profile)
{
    if (!profile->gpu.advice.count)
        return;
    page_gap(page);
    page_paragraph(page, STYLE_BOLD, "", "Findings, by what they cost");
    VECTOR_EACH(advice, &profile->gpu.advice) {
        AUTO_FREE char *cost = alloc_printf("%9s  ", figure_time(advice->cost_ns).text);
        AUTO_FREE char *sentence = text_advice(profile, advice);
        page_paragraph(page, STYLE_PLAIN, cost, "%s", sentence);
    }
}
