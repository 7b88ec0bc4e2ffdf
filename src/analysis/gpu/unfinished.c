#include "analysis/gpu/unfinished.h"

static void forget_image(struct gpu_unfinished *unfinished)
{
    unfinished->flushed_ns = unfinished->reported_ns = 0;
    VECTOR_FREE(&unfinished->finished_ns);
    map_deinit(&unfinished->stream_index);
}

void gpu_unfinished_deinit(struct gpu_unfinished *unfinished)
{
    forget_image(unfinished);
    VECTOR_FREE(&unfinished->launches);
    VECTOR_FREE(&unfinished->calls);
    VECTOR_FREE(&unfinished->faults);
}

void gpu_unfinished_pass(struct gpu_unfinished *unfinished, const struct gpu_launch *launch)
{
    unfinished->reported_ns = GREATER(unfinished->reported_ns, launch->time_ns);
    if (!launch->queue)
        return;
    uint64_t *latest = VECTOR_ENTRY(&unfinished->finished_ns, &unfinished->stream_index,
                                    launch->queue, 0, (uint64_t){0});
    *latest = GREATER(*latest, launch->time_ns);
}

static bool was_flushed(const struct gpu_unfinished *unfinished, const struct gpu_launch *launch)
{
    return launch->domain == DOMAIN_CUDA && launch->returned_ns < unfinished->flushed_ns;
}

/* Some open-ended launches, such as a copy of no bytes, never have an activity. */
static bool is_unfinished(const struct gpu_unfinished *unfinished, const struct gpu_launch *launch)
{
    uint32_t stream = map_get(&unfinished->stream_index, launch->queue, 0);
    if (!launch->selected ||
        (stream && launch->time_ns < unfinished->finished_ns.items[stream - 1]))
        return false;
    if (launch->reported)
        return launch->lacks_time;
    return !launch->is_open_ended || (launch->queue && !was_flushed(unfinished, launch));
}

static void consider(struct gpu_unfinished *unfinished, struct map *firsts, uint32_t image,
                     const struct gpu_launch *launch)
{
    unfinished->withheld += launch->selected && !launch->is_open_ended && !launch->reported &&
                            launch->returned_ns && was_flushed(unfinished, launch);
    unfinished->unnamed += launch->selected && launch->is_open_ended && !launch->reported &&
                           launch->time_ns > unfinished->reported_ns &&
                           !was_flushed(unfinished, launch);
    if (!is_unfinished(unfinished, launch))
        return;
    uint32_t number =
        map_intern(firsts, launch->domain, launch->queue, unfinished->launches.count + 1);
    if (number > unfinished->launches.count) {
        *VECTOR_ADD(&unfinished->launches) = (struct unfinished_launch){image, *launch};
        return;
    }
    struct unfinished_launch *first = &unfinished->launches.items[number - 1];
    first->behind++;
    if (launch->time_ns < first->launch.time_ns)
        first->launch = *launch;
}

DEFINE_ORDER(compare_launches, struct unfinished_launch, UP(launch.time_ns))

/* The number of activities in a graph is unknown. So if the last work reported was a graph's, and
 * the program was still blocked or had work pending, the rest of that graph may be the cause. */
static void consider_graph(struct gpu_unfinished *unfinished, uint32_t image,
                           const struct gpu_launch *launch)
{
    if (launch->is_graph && launch->selected && launch->reported && !launch->lacks_time &&
        launch->time_ns == unfinished->reported_ns && !was_flushed(unfinished, launch))
        *VECTOR_ADD(&unfinished->launches) =
            (struct unfinished_launch){image, *launch, .is_doubtful = true};
}

void gpu_unfinished_end_image(struct gpu_unfinished *unfinished, uint32_t image,
                              const struct gpu_launches *launches, bool is_in_call)
{
    struct map firsts = {0};
    size_t before = unfinished->launches.count;
    VECTOR_EACH(launch, &launches->all)
        consider(unfinished, &firsts, image, launch);
    VECTOR_EACH(launch, &launches->open_ended)
        consider(unfinished, &firsts, image, launch);
    if (is_in_call || firsts.count)
        VECTOR_EACH(launch, &launches->open_ended)
            consider_graph(unfinished, image, launch);
    if (unfinished->launches.count > before)
        qsort(unfinished->launches.items + before, unfinished->launches.count - before,
              sizeof *unfinished->launches.items, compare_launches);
    map_deinit(&firsts);
    forget_image(unfinished);
}

const struct gpu_fault *gpu_unfinished_fault(const struct gpu_unfinished *unfinished,
                                             uint32_t image)
{
    for (size_t i = unfinished->faults.count; i-- && unfinished->faults.items[i].image >= image;)
        if (unfinished->faults.items[i].image == image)
            return &unfinished->faults.items[i];
    return NULL;
}
