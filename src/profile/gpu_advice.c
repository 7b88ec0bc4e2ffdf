#include "profile/gpu_advice.h"

#include "base/text.h"
#include "profile/api_errors.h"
#include "profile/gpu.h"

#define LEAST_COST_NS NS_PER_MS
#define LEAST_PERCENT 2 /* of the time from the GPU's first activity to its last */
#define LEAST_LAUNCHES 100
#define LEAST_TRIPS 4
#define MOST_OF_A_KIND 3

struct adviser {
    const struct gpu_profile *gpu;
    struct sites *sites;
    struct frames *frames;
    advice_list found; /* of one kind */
    struct map index;
};

static const char *text_of(const struct adviser *adviser, uint32_t string)
{
    return recording_text(adviser->sites->recording, string);
}

/* Stacks that read the same become one. */
static void add(struct adviser *adviser, struct advice advice)
{
    uint32_t number = map_intern(&adviser->index, sites_stack(adviser->sites, advice.stack),
                                 (uint32_t)advice.error, adviser->found.count + 1);
    if (number > adviser->found.count) {
        *VECTOR_ADD(&adviser->found) = advice;
        return;
    }
    struct advice *sum = &adviser->found.items[number - 1];
    sum->cost_ns += advice.cost_ns;
    sum->count += advice.count;
    sum->bytes += advice.bytes;
    sum->busy_ns += advice.busy_ns;
}

static int compare_advice(const void *left, const void *right)
{
    const struct advice *a = left;
    const struct advice *b = right;
    return a->cost_ns != b->cost_ns ? COMPARE(b->cost_ns, a->cost_ns) : COMPARE(a->stack, b->stack);
}

static void keep_worst(struct adviser *adviser, uint64_t least_ns, advice_list *list)
{
    VECTOR_SORT(&adviser->found, compare_advice);
    for (size_t i = 0; i < LESSER(adviser->found.count, MOST_OF_A_KIND); i++)
        if (adviser->found.items[i].cost_ns >= least_ns)
            *VECTOR_ADD(list) = adviser->found.items[i];
    VECTOR_FREE(&adviser->found);
    map_deinit(&adviser->index);
}

static void find_gaps(struct adviser *adviser, enum idle_cause cause, enum advice_kind kind)
{
    VECTOR_EACH(site, &adviser->gpu->idle.sites) {
        const struct idle_total *total = &site->by_cause[cause];
        if (total->gaps)
            add(adviser, (struct advice){kind, total->ns, total->gaps, site->stack,
                                         text_of(adviser, site->api), .busy_ns = total->busy_ns});
    }
}

/* A loop often launches from many places, none of which matters alone. */
static void join_launch_sites(struct adviser *adviser)
{
    if (!adviser->found.count)
        return;
    VECTOR_SORT(&adviser->found, compare_advice);
    struct advice *sum = adviser->found.items;
    for (const struct advice *other = sum + 1; other < sum + adviser->found.count; other++) {
        sum->cost_ns += other->cost_ns;
        sum->count += other->count;
        sum->busy_ns += other->busy_ns;
        sum->other_sites++;
    }
    adviser->found.count = sum->count >= LEAST_LAUNCHES;
}

/* The part of a stack that ends in the module, or else the whole. */
static uint32_t stack_within(const struct recording *recording, uint32_t whole, const char *module)
{
    for (uint32_t stack = whole; stack && module; stack = recording->stacks.items[stack].callers) {
        uint32_t owner = recording->places.items[recording->stacks.items[stack].place].module;
        if (strcmp(recording_text(recording, recording->modules.items[owner].path), module) == 0)
            return stack;
    }
    return whole;
}

static const char *launching_module(struct frames *frames, const struct advice *advice)
{
    return frames_function(frames, site_frame(frames, advice->stack, advice->api).function)->module;
}

/* Moves the advice from the launch to the hottest line of the work before it. A host that mostly
 * waited has too few samples to tell where. */
static void locate_host_work(struct adviser *adviser, struct advice *advice)
{
    const char *module = launching_module(adviser->frames, advice);
    uint32_t launch = sites_stack(adviser->sites, advice->stack);
    VECTOR(uint64_t) ns_by_stack = {0};
    uint64_t sampled_ns = 0;
    uint32_t hottest = 0;
    VECTOR_EACH(work, &adviser->gpu->idle.host_work) {
        if (sites_stack(adviser->sites, work->launch_stack) != launch)
            continue;
        uint32_t stack = sites_stack(adviser->sites,
                                     stack_within(adviser->sites->recording, work->stack, module));
        VECTOR_EXTEND(&ns_by_stack, (size_t)stack + 1);
        ns_by_stack.items[stack] += work->ns;
        sampled_ns += work->ns;
        hottest = ns_by_stack.items[stack] > ns_by_stack.items[hottest] ? stack : hottest;
    }
    VECTOR_FREE(&ns_by_stack);
    if (!hottest || sampled_ns < advice->cost_ns / 4)
        return;
    advice->next_stack = advice->stack;
    advice->next_api = advice->api;
    advice->stack = hottest;
    advice->api = "";
}

static void find_pageable_copies(struct adviser *adviser)
{
    VECTOR_EACH(work, &adviser->gpu->work)
        if (work->pageable.count)
            add(adviser,
                (struct advice){ADVICE_PAGEABLE_COPY, work->pageable.ns, work->pageable.count,
                                work->stack, text_of(adviser, work->api), work->pageable.bytes});
}

static void find_thrashing(struct adviser *adviser)
{
    VECTOR_EACH(site, &adviser->gpu->paging.sites) {
        const struct paging_total *totals = site->by_kind;
        if (site->most_trips >= LEAST_TRIPS || totals[PAGING_THRASHING].count)
            add(adviser,
                (struct advice){ADVICE_THRASHING, paging_cost_ns(site), site->most_trips,
                                site->stack, "",
                                totals[PAGING_TO_DEVICE].amount + totals[PAGING_TO_HOST].amount +
                                    totals[PAGING_BETWEEN_DEVICES].amount});
    }
}

/* Asking for the last error repeats a failure, and so does every call after a kernel's fault. */
static void find_failed_calls(struct adviser *adviser)
{
    VECTOR_EACH(failure, &adviser->gpu->failures) {
        const char *name = text_of(adviser, failure->name);
        const struct gpu_fault *fault =
            gpu_unfinished_fault(&adviser->gpu->unfinished, failure->image);
        bool follows_fault = fault && api_error_is_fault(failure->domain, failure->error) &&
                             failure->stack != fault->stack;
        if (!text_ends_with(name, "LastError") && !follows_fault)
            add(adviser, (struct advice){ADVICE_FAILED_CALL, failure->total_ns, failure->count,
                                         failure->stack, name, .domain = failure->domain,
                                         .error = failure->error});
    }
}

void gpu_advise(const struct gpu_profile *gpu, struct sites *sites, struct frames *frames,
                advice_list *list)
{
    struct adviser adviser = {gpu, sites, frames};
    uint64_t least_ns = GREATER(LEAST_COST_NS, gpu->idle.span_ns / 100 * LEAST_PERCENT);
    /* With some threads left out, the gaps are not the device's. */
    if (!gpu->filter->threads.count) {
        find_gaps(&adviser, IDLE_HOST_WORK, ADVICE_HOST_WORK);
        keep_worst(&adviser, least_ns, list);
        VECTOR_EACH(advice, list)
            locate_host_work(&adviser, advice);
        find_gaps(&adviser, IDLE_LAUNCHING, ADVICE_LAUNCH_BOUND);
        join_launch_sites(&adviser);
        keep_worst(&adviser, least_ns, list);
    }
    find_pageable_copies(&adviser);
    keep_worst(&adviser, LEAST_COST_NS, list);
    find_thrashing(&adviser);
    keep_worst(&adviser, LEAST_COST_NS, list);
    find_failed_calls(&adviser);
    keep_worst(&adviser, 0, list);
    VECTOR_SORT(list, compare_advice);
}
