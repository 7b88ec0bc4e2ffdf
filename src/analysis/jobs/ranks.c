#include "analysis/jobs/ranks.h"

#include "base/text.h"
#include "model/foreign_numbers.h"

#include <signal.h>

#define NOTABLE_EXCESS_PERCENT 10
#define LEAST_EXCESS_NS (20 * NS_PER_MS)
#define MOST_UNEVEN_FUNCTIONS 20
/* A death by SIGKILL is reported only after the kernel has torn the process down. */
#define LONGEST_TEARDOWN_NS (900 * NS_PER_MS)

void ranks_init(struct ranks *ranks, struct recording *recording)
{
    *ranks = (struct ranks){.recording = recording};
    VECTOR_EACH(image, &recording->images)
        ranks->count = GREATER(ranks->count, image->header.ranks);
}

void ranks_deinit(struct ranks *ranks)
{
    VECTOR_FREE(&ranks->all);
    VECTOR_FREE(&ranks->functions);
    VECTOR_FREE(&ranks->waits);
    VECTOR_FREE(&ranks->places);
    map_deinit(&ranks->index);
    map_deinit(&ranks->place_index);
}

bool ranks_include(const struct ranks *ranks, const struct image *image)
{
    return image->header.ranks == ranks->count && image->header.rank < ranks->count;
}

static struct rank_profile *rank_of(struct ranks *ranks, const struct image *image)
{
    uint32_t number = map_intern(&ranks->index, image->header.rank, 0, ranks->all.count + 1);
    VECTOR_EXTEND(&ranks->all, number);
    ranks->all.items[number - 1].number = image->header.rank;
    return &ranks->all.items[number - 1];
}

static bool is_waiting(struct ranks *ranks, uint32_t stack)
{
    const struct recording *recording = ranks->recording;
    VECTOR_EXTEND(&ranks->waits, (size_t)stack + 1);
    if (stack && !ranks->waits.items[stack]) {
        bool waits = is_waiting(ranks, recording->stacks.items[stack].callers) ||
                     owners_of_leaf(recording, stack) & OWNER_COMMUNICATION;
        ranks->waits.items[stack] = 1 + waits;
    }
    return ranks->waits.items[stack] > 1;
}

void ranks_observe_sample(struct ranks *ranks, const struct event *event)
{
    const struct image *image = &ranks->recording->images.items[event->image];
    if (!ranks_include(ranks, image))
        return;
    struct rank_profile *rank = rank_of(ranks, image);
    uint32_t stack = event->sample.stack;
    if (is_waiting(ranks, stack)) {
        rank->waiting_ns += event->sample.ns;
        return;
    }
    struct place_time key = {(uint32_t)(rank - ranks->all.items),
                             ranks->recording->stacks.items[stack].place};
    VECTOR_ENTRY(&ranks->places, &ranks->place_index, key.rank, key.place, key)->ns +=
        event->sample.ns;
}

void ranks_end_image(struct ranks *ranks, const struct image *image, const struct gpu_profile *gpu)
{
    if (!ranks->count)
        return;
    uint64_t ns = 0;
    VECTOR_EACH(row, &gpu->activities.rows)
        ns += strstr(recording_text(ranks->recording, row->symbol), "nccl") ? 0 : row->total_ns;
    if (ranks_include(ranks, image))
        rank_of(ranks, image)->gpu_ns += ns - ranks->counted_gpu_ns;
    ranks->counted_gpu_ns = ns;
}

static void spread_add(struct spread *spread, uint32_t rank, uint64_t ns, bool is_first)
{
    spread->rank = is_first || ns > spread->most_ns ? rank : spread->rank;
    spread->most_ns = GREATER(spread->most_ns, ns);
    spread->least_ns = is_first ? ns : LESSER(spread->least_ns, ns);
    spread->mean_ns += ns;
}

DEFINE_ORDER(compare_places, struct place_time, UP(place) ?: UP(rank))

DEFINE_ORDER(compare_spreads, struct spread,
             COMPARE(spread_excess_ns(b), spread_excess_ns(a)) ?: UP(function))

/* Replaces each `place` with its function, then finds each function's spread over the ranks. */
static void spread_functions(struct ranks *ranks, struct frames *frames)
{
    frame_list list = {0};
    VECTOR_EACH(time, &ranks->places) {
        list.count = 0;
        frames_at_place(frames, time->place, &list);
        time->place = (list.items->owners & OWNER_STACKFALL)
                          ? frames_mark(frames, NAME_STACKFALL, LANGUAGE_MARK)
                          : list.items->function;
    }
    VECTOR_FREE(&list);
    VECTOR_SORT(&ranks->places, compare_places);
    const struct place_time *times = ranks->places.items;
    for (size_t at = 0; at < ranks->places.count;) {
        struct spread spread = {.function = times[at].place};
        size_t seen = 0;
        while (at < ranks->places.count && times[at].place == spread.function) {
            struct place_time sum = times[at];
            while (++at < ranks->places.count && !compare_places(&sum, &times[at]))
                sum.ns += times[at].ns;
            spread_add(&spread, ranks->all.items[sum.rank].number, sum.ns, !seen++);
        }
        spread.least_ns = seen < ranks->all.count ? 0 : spread.least_ns;
        spread.mean_ns /= GREATER(ranks->all.count, 1);
        *VECTOR_ADD(&ranks->functions) = spread;
    }
    VECTOR_SORT(&ranks->functions, compare_spreads);
    ranks->functions.count = LESSER(ranks->functions.count, MOST_UNEVEN_FUNCTIONS);
}

static bool has_vanished(const struct process *process)
{
    return process->ending == ENDING_UNKNOWN && !process->image->live &&
           !image_is_from_outside(process->image);
}

static bool has_failed(const struct process *process)
{
    return process->ending == ENDING_SIGNAL || has_vanished(process) ||
           (process->ending == ENDING_EXIT && process->ending_value);
}

/* Prefers the signal's time: a core dump may last until after the other ranks have died. */
static uint64_t death_ns(const struct process *process)
{
    return process->crash.number ? LESSER(process->crash.time_ns, process->end_ns)
                                 : process->end_ns;
}

/* A wrapper script fails because its program did. So a rank's failure is blamed on its last inner
 * process to die of a signal other than SIGPIPE, or else on its outermost process. */
static void add_process(struct rank_profile *rank, const struct process *process)
{
    rank->cpu_ns += process->sampled_ns + process->unsampled_ns;
    if (!rank->main || (rank->main->replaced && process->image->previous &&
                        process->image->header.pid == rank->main->image->header.pid))
        rank->main = process;
    if (process != rank->main && process->ending == ENDING_SIGNAL &&
        host_signal(&process->image->header, process->ending_value) != SIGPIPE &&
        (!rank->failed || process->end_ns > rank->failed->end_ns))
        rank->failed = process;
}

static bool ended_by(const struct process *process, int signal)
{
    return process->ending == ENDING_SIGNAL &&
           host_signal(&process->image->header, process->ending_value) == signal;
}

/* A job launcher also ends the job if a rank exits early with status 0. Returns the first such
 * rank; or NULL if most ranks did so, since then they simply finished. */
static struct rank_profile *find_early_exit(struct ranks *ranks, uint64_t before_ns)
{
    struct rank_profile *first = NULL;
    size_t count = 0;
    VECTOR_EACH(rank, &ranks->all) {
        if (rank->failed || rank->main->ending != ENDING_EXIT || rank->end_ns >= before_ns)
            continue;
        count++;
        first = first && first->end_ns <= rank->end_ns ? first : rank;
    }
    return 2 * count <= ranks->all.count ? first : NULL;
}

/* A rank with no recorded ending died at some unknown time after its last event. A rank that died
 * of SIGTERM is probably a survivor, which the job launcher ended after another's failure. */
static void find_first_death(struct ranks *ranks)
{
    const struct rank_profile *known = NULL;
    const struct rank_profile *silent = NULL;
    VECTOR_EACH(rank, &ranks->all) {
        const struct rank_profile **first =
            rank->failed && has_vanished(rank->failed) ? &silent : &known;
        if (rank->failed && (!*first || rank->end_ns < (*first)->end_ns))
            *first = rank;
    }
    struct rank_profile *early = known && !silent && ended_by(known->failed, SIGTERM)
                                     ? find_early_exit(ranks, known->end_ns)
                                     : NULL;
    if (early) {
        early->failed = early->main;
        known = early;
    }
    bool silent_leads = silent && (!known || silent->end_ns < known->end_ns);
    bool is_silent = silent_leads && (!known || ended_by(known->failed, SIGTERM));
    ranks->died_first = is_silent ? silent : known;
    ranks->vanished = silent_leads && !is_silent ? silent : NULL;
    if (!ranks->died_first)
        return;
    VECTOR_EACH(rank, &ranks->all) {
        if (!rank->failed || rank == ranks->died_first || has_vanished(rank->failed))
            continue;
        if (!ranks->died_next || rank->end_ns < ranks->died_next->end_ns)
            ranks->died_next = rank;
        if (!ranks->vanished && ended_by(rank->failed, SIGKILL) &&
            rank->failed->last_event_ns < ranks->died_first->end_ns &&
            rank->end_ns - ranks->died_first->end_ns < LONGEST_TEARDOWN_NS)
            ranks->vanished = rank;
    }
}

DEFINE_ORDER(compare_ranks, struct rank_profile, UP(number))

void ranks_finish(struct ranks *ranks, const struct processes *processes, struct frames *frames)
{
    VECTOR_EACH(process, &processes->all)
        if (process->selected && ranks_include(ranks, process->image))
            add_process(rank_of(ranks, process->image), process);
    if (!ranks->all.count)
        return;
    spread_functions(ranks, frames);
    VECTOR_SORT(&ranks->all, compare_ranks);
    VECTOR_EACH(rank, &ranks->all) {
        bool is_own = !rank->failed || rank->main->ending != ENDING_EXIT;
        rank->failed = !has_failed(rank->main) ? NULL : is_own ? rank->main : rank->failed;
        rank->end_ns = death_ns(rank->failed ? rank->failed : rank->main);
        bool is_first = rank == ranks->all.items;
        spread_add(&ranks->work, rank->number, rank->cpu_ns - rank->waiting_ns, is_first);
        spread_add(&ranks->gpu, rank->number, rank->gpu_ns, is_first);
    }
    ranks->work.mean_ns /= ranks->all.count;
    ranks->gpu.mean_ns /= ranks->all.count;
    find_first_death(ranks);
}

bool spread_is_notable(const struct spread *spread)
{
    return spread_excess_ns(spread) >=
           GREATER(LEAST_EXCESS_NS, spread->mean_ns / 100 * NOTABLE_EXCESS_PERCENT);
}
