#include "analysis/function.h"

#include "base/text.h"

/* From the worst to the best. */
enum match {
    MATCH_NONE,
    MATCH_PART,
    MATCH_END,
    MATCH_WHOLE,
};

struct candidate {
    uint32_t function;
    enum match match;
    enum metric_id metric; /* the first that it has a share of */
    uint64_t weight;
};

struct weighed {
    struct paths paths;
    load_list loads[METRICS];
};

/* Whether `name`, up to its template arguments or parameters, ends in `wanted` after a scope. */
static bool ends_in(const char *name, const char *wanted)
{
    for (const char *at = name; (at = strstr(at, wanted)); at++)
        if ((at == name || strchr(":./ ", at[-1])) && strchr("<(", at[strlen(wanted)]) &&
            !memchr(name, '<', (size_t)(at - name) * (at[strlen(wanted)] != '\0')))
            return true;
    return false;
}

static enum match match_name(const char *whole, const char *brief, const char *wanted)
{
    return text_equals(whole, wanted) || text_equals(brief, wanted) ? MATCH_WHOLE
           : ends_in(brief, wanted) || ends_in(whole, wanted)       ? MATCH_END
           : strcasestr(brief, wanted)                              ? MATCH_PART
                                                                    : MATCH_NONE;
}

static enum match match(struct frames *frames, uint32_t id, const char *wanted)
{
    const char *brief = frames_short_name(frames, id);
    const struct function *function = frames_function(frames, id);
    const char *at = strrchr(wanted, '@');
    if (!at || at == wanted || !text_equals(at + 1, function_home(function)))
        return match_name(function->name, brief, wanted);
    AUTO_FREE char *name = alloc_printf("%.*s", (int)(at - wanted), wanted);
    return match_name(function->name, brief, name);
}

DEFINE_ORDER(compare_candidates, struct candidate, DOWN(match) ?: UP(metric) ?: DOWN(weight) ?: UP(function))

/* Returns the best match, or 0. */
static uint32_t choose(struct weighed *weighed, const char *wanted, number_list *others)
{
    VECTOR(struct candidate) found = {0};
    struct map index = {0};
    const struct paths *paths = &weighed->paths;
    METRICS_EACH(metric) {
        const load_list *loads = &weighed->loads[metric];
        AUTO_FREE uint64_t *totals = alloc_zeroed(loads->count + 1, sizeof *totals);
        for (uint32_t path = (uint32_t)loads->count; path-- > 1;) {
            uint32_t function = paths_frame(paths, path)->function;
            totals[path] += loads->items[path].weight;
            totals[paths->all.items[path].callers] += totals[path];
            if (!totals[path])
                continue;
            struct candidate *candidate = VECTOR_ENTRY(
                &found, &index, function, 0,
                (struct candidate){function, match(paths->names, function, wanted), metric});
            candidate->weight += candidate->metric == metric ? totals[path] : 0;
        }
    }
    VECTOR_SORT(&found, compare_candidates);
    uint32_t best = found.count && found.items->match > MATCH_PART ? found.items->function : 0;
    VECTOR_EACH(candidate, &found)
        if (candidate->function != best && candidate->match > (best ? MATCH_PART : MATCH_NONE))
            *VECTOR_ADD(others) = candidate->function;
    VECTOR_FREE(&found);
    map_deinit(&index);
    return best;
}

struct tally {
    part_list *parts;
    struct map index;
    VECTOR(uint32_t) last_paths; /* by part: the last stack that counted in it */
};

static struct function_part *count(struct tally *tally, uint32_t key, const struct frame *frame,
                                   uint32_t stack, uint64_t weight)
{
    struct function_part *part =
        VECTOR_ENTRY(tally->parts, &tally->index, key, 0, (struct function_part){*frame});
    size_t number = (size_t)(part - tally->parts->items);
    VECTOR_EXTEND(&tally->last_paths, number + 1);
    part->total += tally->last_paths.items[number] == stack ? 0 : weight;
    tally->last_paths.items[number] = stack;
    return part;
}

DEFINE_ORDER(compare_parts, struct function_part, DOWN(total) ?: UP(frame.function) ?: UP(frame.line))

static void tally_finish(struct tally *tally)
{
    VECTOR_SORT(tally->parts, compare_parts);
    map_deinit(&tally->index);
    VECTOR_FREE(&tally->last_paths);
}

static void sum_paths(struct function_profile *result, const struct paths *paths,
                      const load_list *loads)
{
    struct tally callers = {&result->callers};
    struct tally callees = {&result->callees};
    struct tally lines = {&result->lines};
    for (uint32_t stack = 1; stack < loads->count; stack++) {
        uint64_t weight = loads->items[stack].weight;
        bool is_in = false;
        result->all += weight;
        for (uint32_t path = stack, below = 0; weight && path;
             below = path, path = paths->all.items[path].callers) {
            const struct frame *frame = paths_frame(paths, path);
            uint32_t above = paths->all.items[path].callers;
            if (frame->function != result->function)
                continue;
            is_in = true;
            result->self += below ? 0 : weight;
            if (frame->file && frame->line)
                count(&lines, paths->all.items[path].frame, frame, stack, weight)->self +=
                    below ? 0 : weight;
            if (above)
                count(&callers, paths->all.items[above].frame, paths_frame(paths, above), stack,
                      weight);
            if (below)
                count(&callees, paths_frame(paths, below)->function, paths_frame(paths, below),
                      stack, weight);
        }
        result->total += is_in ? weight : 0;
    }
    tally_finish(&callers);
    tally_finish(&callees);
    tally_finish(&lines);
}

DEFINE_ORDER(compare_addresses, struct hot_address, DOWN(total) ?: UP(place))

/* Takes the function's innermost frame in each stack. */
static void sum_addresses(struct function_profile *result, struct profile *profile)
{
    const struct recording *recording = profile->recording;
    struct map index = {0};
    frame_list list = {0};
    for (uint32_t leaf = 1; leaf < profile->cpu.stacks.count; leaf++) {
        uint64_t ns = profile->cpu.stacks.items[leaf].all_ns;
        for (uint32_t stack = leaf; ns && stack; stack = recording->stacks.items[stack].callers) {
            uint32_t place = recording->stacks.items[stack].place;
            list.count = 0;
            frames_at_place(&profile->frames, place, &list);
            VECTOR_KEEP(frame, &list,
                        frame->function == result->function && frame->kind == FRAME_NATIVE);
            if (!list.count || !recording->places.items[place].module)
                continue;
            struct hot_address *address =
                VECTOR_ENTRY(&result->addresses, &index, place, 0,
                             (struct hot_address){place, list.items->line});
            address->total += ns;
            address->self += stack == leaf ? ns : 0;
            break;
        }
    }
    VECTOR_SORT(&result->addresses, compare_addresses);
    VECTOR_FREE(&list);
    map_deinit(&index);
}

static void function_profile_deinit(struct function_profile *result)
{
    VECTOR_FREE(&result->callers);
    VECTOR_FREE(&result->callees);
    VECTOR_FREE(&result->lines);
    VECTOR_FREE(&result->addresses);
}

void function_profiles_make(struct profile *profile, const char *name, function_profiles *list,
                            number_list *others)
{
    struct weighed weighed = {0};
    paths_init(&weighed.paths, &profile->frames);
    METRICS_EACH(metric)
        costs_weigh(profile, metric, &weighed.paths, &weighed.loads[metric]);
    uint32_t function = choose(&weighed, name, others);
    METRICS_EACH(metric) {
        struct function_profile result = {metric, function};
        sum_paths(&result, &weighed.paths, &weighed.loads[metric]);
        if (result.total && metric == METRIC_CPU)
            sum_addresses(&result, profile);
        if (result.total)
            *VECTOR_ADD(list) = result;
        else
            function_profile_deinit(&result);
        VECTOR_FREE(&weighed.loads[metric]);
    }
    paths_deinit(&weighed.paths);
}

void function_profiles_deinit(function_profiles *list)
{
    VECTOR_EACH(result, list)
        function_profile_deinit(result);
    VECTOR_FREE(list);
}

char *function_selector(struct frames *frames, uint32_t function)
{
    const char *brief = frames_short_name(frames, function);
    const struct function *own = frames_function(frames, function);
    const char *name = text_ends_with(brief, "...") ? own->name : brief;
    for (uint32_t other = 1; other < frames->functions.count; other++)
        if (frames_function(frames, other)->name == own->name && *function_home(own) &&
            !text_equals(function_home(frames_function(frames, other)), function_home(own)))
            return alloc_printf("%s@%s", name, function_home(own));
    return alloc_printf("%s", name);
}
