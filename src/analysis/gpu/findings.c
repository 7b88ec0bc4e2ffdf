#include "analysis/gpu/findings.h"

#include "analysis/gpu/gpu.h"
#include "base/text.h"
#include "model/api_errors.h"

#define LEAST_COST_NS NS_PER_MS
#define LEAST_PERCENT 2 /* of the time from the GPU's first activity to its last */
#define LEAST_LAUNCHES 100
#define LEAST_TRIPS 4
#define MOST_OF_A_KIND 3

struct search {
    const struct gpu_profile *gpu;
    struct sites *sites;
    struct frames *frames;
    finding_list found; /* of one kind */
    struct map index;
};

static const char *text_of(const struct search *search, uint32_t string)
{
    return recording_text(search->sites->recording, string);
}

/* Merges the findings that have the same error, and stacks with the same functions and lines. */
static void add(struct search *search, struct finding finding)
{
    uint32_t number = map_intern(&search->index, sites_stack(search->sites, finding.stack),
                                 (uint32_t)finding.error, search->found.count + 1);
    if (number > search->found.count) {
        *VECTOR_ADD(&search->found) = finding;
        return;
    }
    struct finding *sum = &search->found.items[number - 1];
    sum->cost_ns += finding.cost_ns;
    sum->count += finding.count;
    sum->bytes += finding.bytes;
    sum->busy_ns += finding.busy_ns;
}

DEFINE_ORDER(compare_findings, struct finding, DOWN(cost_ns) ?: UP(stack))

static void keep_worst(struct search *search, uint64_t least_ns, finding_list *list)
{
    VECTOR_SORT(&search->found, compare_findings);
    for (size_t i = 0; i < LESSER(search->found.count, MOST_OF_A_KIND); i++)
        if (search->found.items[i].cost_ns >= least_ns)
            *VECTOR_ADD(list) = search->found.items[i];
    VECTOR_FREE(&search->found);
    map_deinit(&search->index);
}

static void find_gaps(struct search *search, enum idle_cause cause, enum finding_kind kind)
{
    VECTOR_EACH(site, &search->gpu->idle.sites) {
        const struct idle_total *total = &site->by_cause[cause];
        if (total->gaps)
            add(search, (struct finding){kind, total->ns, total->gaps, site->stack,
                                         text_of(search, site->api), .busy_ns = total->busy_ns});
    }
}

/* Sums all sites into one finding: a loop often launches from many, and none matters alone. */
static void join_launch_sites(struct search *search)
{
    if (!search->found.count)
        return;
    VECTOR_SORT(&search->found, compare_findings);
    struct finding *sum = search->found.items;
    for (const struct finding *other = sum + 1; other < sum + search->found.count; other++) {
        sum->cost_ns += other->cost_ns;
        sum->count += other->count;
        sum->busy_ns += other->busy_ns;
        sum->other_sites++;
    }
    search->found.count = sum->count >= LEAST_LAUNCHES;
}

/* Drops leaf frames until the leaf is in `module`. Returns `whole` if no frame is. */
static uint32_t stack_within(const struct recording *recording, uint32_t whole, const char *module)
{
    for (uint32_t stack = whole; stack && module; stack = recording->stacks.items[stack].callers) {
        uint32_t owner = recording_leaf(recording, stack)->module;
        if (strcmp(recording_text(recording, recording->modules.items[owner].path), module) == 0)
            return stack;
    }
    return whole;
}

static const char *launching_module(struct frames *frames, const struct finding *finding)
{
    return frames_function(frames, site_frame(frames, finding->stack, finding->api).function)
        ->module;
}

/* Moves the finding from the launch to the hottest line of the host work before it, unless the host
 * mostly waited and so has too few samples to show where. */
static void locate_host_work(struct search *search, struct finding *finding)
{
    const char *module = launching_module(search->frames, finding);
    uint32_t launch = sites_stack(search->sites, finding->stack);
    VECTOR(uint64_t) ns_by_stack = {0};
    uint64_t sampled_ns = 0;
    uint32_t hottest = 0;
    VECTOR_EACH(work, &search->gpu->idle.host_work) {
        if (sites_stack(search->sites, work->launch_stack) != launch)
            continue;
        uint32_t stack =
            sites_stack(search->sites, stack_within(search->sites->recording, work->stack, module));
        VECTOR_EXTEND(&ns_by_stack, (size_t)stack + 1);
        ns_by_stack.items[stack] += work->ns;
        sampled_ns += work->ns;
        hottest = ns_by_stack.items[stack] > ns_by_stack.items[hottest] ? stack : hottest;
    }
    VECTOR_FREE(&ns_by_stack);
    if (!hottest || sampled_ns < finding->cost_ns / 4)
        return;
    finding->next_stack = finding->stack;
    finding->next_api = finding->api;
    finding->stack = hottest;
    finding->api = "";
}

static void find_pageable_copies(struct search *search)
{
    VECTOR_EACH(work, &search->gpu->work)
        if (work->pageable.count)
            add(search,
                (struct finding){FINDING_PAGEABLE_COPY, work->pageable.ns, work->pageable.count,
                                 work->stack, text_of(search, work->api), work->pageable.bytes});
}

static void find_thrashing(struct search *search)
{
    VECTOR_EACH(site, &search->gpu->paging.sites) {
        const struct paging_total *totals = site->by_kind;
        if (site->most_trips >= LEAST_TRIPS || totals[PAGING_THRASHING].count)
            add(search,
                (struct finding){FINDING_THRASHING, paging_cost_ns(site), site->most_trips,
                                 site->stack, "",
                                 totals[PAGING_TO_DEVICE].amount + totals[PAGING_TO_HOST].amount +
                                     totals[PAGING_BETWEEN_DEVICES].amount});
    }
}

/* Skips repeated errors: those from *LastError(), and from every call after a kernel's fault. */
static void find_failed_calls(struct search *search)
{
    VECTOR_EACH(failure, &search->gpu->failures) {
        const char *name = text_of(search, failure->name);
        const struct gpu_fault *fault =
            gpu_unfinished_fault(&search->gpu->unfinished, failure->image);
        bool follows_fault = fault && api_error_is_fault(failure->domain, failure->error) &&
                             failure->stack != fault->stack;
        if (!text_ends_with(name, "LastError") && !follows_fault)
            add(search, (struct finding){FINDING_FAILED_CALL, failure->total_ns, failure->count,
                                         failure->stack, name, .domain = failure->domain,
                                         .error = failure->error});
    }
}

void gpu_find_problems(const struct gpu_profile *gpu, struct sites *sites, struct frames *frames,
                       finding_list *list)
{
    struct search search = {gpu, sites, frames};
    uint64_t least_ns = GREATER(LEAST_COST_NS, gpu->idle.span_ns / 100 * LEAST_PERCENT);
    /* With a thread filter, an apparent gap may be filled by the work of the other threads. */
    if (!gpu->filter->threads.count) {
        find_gaps(&search, IDLE_HOST_WORK, FINDING_HOST_WORK);
        keep_worst(&search, least_ns, list);
        VECTOR_EACH(finding, list)
            locate_host_work(&search, finding);
        find_gaps(&search, IDLE_LAUNCHING, FINDING_LAUNCH_BOUND);
        join_launch_sites(&search);
        keep_worst(&search, least_ns, list);
    }
    find_pageable_copies(&search);
    keep_worst(&search, LEAST_COST_NS, list);
    find_thrashing(&search);
    keep_worst(&search, LEAST_COST_NS, list);
    find_failed_calls(&search);
    keep_worst(&search, 0, list);
    VECTOR_SORT(list, compare_findings);
}
