#include "analysis/gpu/findings.h"

#include "analysis/gpu/gpu.h"
#include "base/text.h"
#include "model/api_errors.h"
#include "model/pytorch.h"

#define LEAST_COST_NS NS_PER_MS
#define LEAST_PERCENT 2 /* of the steady state */
#define LEAST_LAUNCHES 100
#define LEAST_TRIPS 4
#define LEAST_STALLS 8
#define NO_KERNEL_FOR_GPU 209 /* the error, in both the runtime and the driver */
#define MOST_OF_A_KIND 3

struct search {
    const struct gpu_profile *gpu;
    struct sites *sites;
    struct frames *frames;
    finding_list found; /* of one kind */
    struct map index;
    struct map places; /* a cache for place_of() */
};

static const char *text_of(const struct search *search, uint32_t string)
{
    return recording_text(search->sites->recording, string);
}

/* Equal for the stacks that a reader would take for one place. */
static uint32_t place_of(struct search *search, uint32_t stack, const char *api)
{
    uint32_t known = map_get(&search->places, stack, (uintptr_t)api);
    if (known)
        return known;
    AUTO_FREE char *site = site_name(search->frames, stack, api, SITE_WITH_BOTH);
    return map_intern(&search->places, stack, (uintptr_t)api,
                      (size_t)string_pool_add(&search->sites->recording->strings, site) + 1);
}

/* Merges the findings that have the same error and place. The stack is that of the first. */
static void add(struct search *search, struct finding finding)
{
    finding.place = place_of(search, finding.stack, finding.api);
    uint32_t number =
        map_intern(&search->index, finding.place, (uint32_t)finding.error, search->found.count + 1);
    if (number > search->found.count) {
        *VECTOR_ADD(&search->found) = finding;
        return;
    }
    struct finding *sum = &search->found.items[number - 1];
    sum->cost_ns += finding.cost_ns;
    sum->count += finding.count;
    sum->bytes += finding.bytes;
    sum->busy_ns += finding.busy_ns;
    sum->waited_ns += finding.waited_ns;
    if (finding.longest_ns > sum->longest_ns) {
        sum->longest_ns = finding.longest_ns;
        sum->longest_end_ns = finding.longest_end_ns;
    }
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
            add(search, (struct finding){
                            kind, total->ns, total->gaps, site->stack, text_of(search, site->api),
                            .busy_ns = total->busy_ns, .domain = site->runtime,
                            .is_of_transfers = site->is_transfer, .longest_ns = total->longest_ns,
                            .longest_end_ns = total->longest_end_ns});
    }
}

/* Sums all sites into one finding: a loop often launches from many, and none matters alone.
 * It is placed at the costliest of the user's own. */
static void join_launch_sites(struct search *search)
{
    if (!search->found.count)
        return;
    VECTOR_SORT(&search->found, compare_findings);
    struct finding *sum = search->found.items;
    VECTOR_EACH(finding, &search->found) {
        struct frame site = site_frame(search->frames, finding->stack, finding->api);
        if (!frame_is_users(&site))
            continue;
        struct finding users = *finding;
        memmove(sum + 1, sum, (size_t)(finding - sum) * sizeof *sum);
        *sum = users;
        break;
    }
    for (const struct finding *other = sum + 1; other < sum + search->found.count; other++) {
        sum->cost_ns += other->cost_ns;
        sum->count += other->count;
        sum->busy_ns += other->busy_ns;
        if (!sum->other_sites++) {
            sum->other_stack = other->stack;
            sum->other_api = other->api;
        }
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

/* The user's own line in a CPU sample, as a stack. Without one, the launching module's frame. */
static uint32_t own_stack(struct search *search, uint32_t sample, const char *module)
{
    const struct recording *recording = search->sites->recording;
    frame_list list = {0};
    uint32_t stack = sample;
    for (; stack; stack = recording->stacks.items[stack].callers, list.count = 0) {
        frames_at_place(search->frames, recording->stacks.items[stack].place, &list);
        const struct frame *own = &list.items[site_own_line(&list, 0)];
        if (frame_is_users(own) && own->line)
            break;
    }
    VECTOR_FREE(&list);
    return sites_stack(search->sites, stack ? stack : stack_within(recording, sample, module));
}

/* The report tells of compile time by itself, and the usual advice would not fit. */
static bool waits_for_compiler(struct search *search, const struct finding *finding)
{
    const struct recording *recording = search->sites->recording;
    uint32_t launch = place_of(search, finding->stack, finding->api);
    uint64_t ns = 0;
    VECTOR_EACH(work, &search->gpu->idle.host_work) {
        uint32_t stack = work->stack;
        while (stack && !pytorch_compiler_at(recording, stack))
            stack = recording->stacks.items[stack].callers;
        if (stack && place_of(search, work->launch_stack, finding->api) == launch)
            ns += work->ns;
    }
    return ns > finding->cost_ns / 2;
}

/* Moves the finding from the launch to the hottest line of the host work before it, unless the host
 * mostly waited and so has too few samples to show where. */
static void locate_host_work(struct search *search, struct finding *finding)
{
    const char *module = launching_module(search->frames, finding);
    uint32_t launch = place_of(search, finding->stack, finding->api);
    VECTOR(uint64_t) ns_by_stack = {0};
    uint64_t sampled_ns = 0;
    uint32_t hottest = 0;
    VECTOR_EACH(work, &search->gpu->idle.host_work) {
        if ((work->is_first && finding->count > 1) ||
            place_of(search, work->launch_stack, finding->api) != launch)
            continue;
        uint32_t stack = own_stack(search, work->stack, module);
        VECTOR_EXTEND(&ns_by_stack, (size_t)stack + 1);
        ns_by_stack.items[stack] += work->ns;
        sampled_ns += work->ns;
        hottest = ns_by_stack.items[stack] > ns_by_stack.items[hottest] ? stack : hottest;
    }
    VECTOR_FREE(&ns_by_stack);
    if (!hottest || sampled_ns < finding->cost_ns / 4 ||
        site_frame(search->frames, hottest, "").owners & (OWNER_INSTALLED | OWNER_PYTHON))
        return;
    finding->next_stack = finding->stack;
    finding->next_api = finding->api;
    finding->stack = hottest;
    finding->api = "";
}

/* Only the waits that an operator hides, as in .item(). One that the program asks for is no news.
 */
static void find_stalls(struct search *search)
{
    VECTOR_EACH(stall, &search->gpu->idle.stalls)
        if (stall->count >= GREATER(LEAST_STALLS, search->gpu->idle.steps.count / 2) &&
            pytorch_called_operator(search->sites->recording, stall->wait.stack))
            add(search,
                (struct finding){FINDING_STALL, stall->idle_ns, stall->count, stall->wait.stack,
                                 text_of(search, stall->wait.api), .waited_ns = stall->wait.ns});
}

/* Where the ranks take turns at being last, none is to blame. */
static void find_late_rank(struct search *search)
{
    const struct collectives *collectives = &search->gpu->collectives;
    const struct late_rank *late = collectives->late.items;
    if (late && (collectives->late.count == 1 || late->ns >= 2 * late[1].ns))
        add(search, (struct finding){FINDING_LATE_RANK, late->ns, late->count, late->stack, "",
                                     .rank = late->rank});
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
        /* NCCL tries each of its kernels, to learn which are built for this GPU. */
        bool is_trial =
            failure->error == NO_KERNEL_FOR_GPU &&
            owners_in_stack(search->sites->recording, failure->stack) & OWNER_COMMUNICATION;
        if (!text_ends_with(name, "LastError") && !follows_fault && !is_trial)
            add(search, (struct finding){FINDING_FAILED_CALL, failure->total_ns, failure->count,
                                         failure->stack, name, .domain = failure->domain,
                                         .error = failure->error});
    }
}

void gpu_find_problems(struct gpu_profile *gpu, struct sites *sites, struct frames *frames,
                       finding_list *list)
{
    struct search search = {gpu, sites, frames};
    uint64_t least_ns = GREATER(LEAST_COST_NS, gpu->idle.span_ns / 100 * LEAST_PERCENT);
    /* With a thread filter, an apparent gap may be filled by the work of the other threads. */
    if (!gpu->filter->threads.count) {
        find_gaps(&search, IDLE_HOST_WORK, FINDING_HOST_WORK);
        keep_worst(&search, least_ns, list);
        VECTOR_KEEP(finding, list, !waits_for_compiler(&search, finding));
        VECTOR_EACH(gap, &gpu->idle.host_gaps)
            gap->place =
                list->count ? place_of(&search, gap->stack, text_of(&search, gap->api)) : 0;
        VECTOR_EACH(finding, list)
            locate_host_work(&search, finding);
        find_gaps(&search, IDLE_LAUNCHING, FINDING_LAUNCH_BOUND);
        join_launch_sites(&search);
        keep_worst(&search, least_ns, list);
        find_stalls(&search);
        keep_worst(&search, least_ns, list);
    }
    find_late_rank(&search);
    keep_worst(&search, least_ns, list);
    find_pageable_copies(&search);
    keep_worst(&search, LEAST_COST_NS, list);
    find_thrashing(&search);
    keep_worst(&search, LEAST_COST_NS, list);
    find_failed_calls(&search);
    keep_worst(&search, 0, list);
    VECTOR_SORT(list, compare_findings);
    map_deinit(&search.places);
}
