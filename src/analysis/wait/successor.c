/* A lock names its holder. For a condition, or among several children, the thread that had the most
 * to do is taken. Pool threads wait all the time, so a wait counts for nothing if it outlasts the
 * waiter's own, since it cannot then have ended that. */
#include "analysis/wait/successor.h"

#include "base/builder.h"

#define SAME_MOMENT_NS (25 * NS_PER_MS)
#define MOST_WEIGHED_SPANS 32

typedef VECTOR(const struct life *) life_list;

struct household {
    life_list threads;
    life_list children; /* their first threads */
};

struct election {
    const struct recording *recording;
    const struct life *waiter;
    const struct wait_span *span;
    uint64_t time_ns;
    struct successor best;
    double best_score;
    uint64_t next_birth_ns;
};

void kinship_deinit(struct kinship *kinship)
{
    VECTOR_EACH(household, &kinship->households) {
        VECTOR_FREE(&household->threads);
        VECTOR_FREE(&household->children);
    }
    VECTOR_FREE(&kinship->households);
    map_deinit(&kinship->index);
}

static struct household *household_of(struct kinship *kinship, uint64_t system, uint32_t pid)
{
    return VECTOR_ENTRY(&kinship->households, &kinship->index, system, pid, (struct household){0});
}

static void sort_lives(struct kinship *kinship)
{
    const struct recording *recording = kinship->log->recording;
    VECTOR_EACH(life, &kinship->log->lives) {
        if (!life->is_watched)
            continue;
        *VECTOR_ADD(&household_of(kinship, life->system, life->pid)->threads) = life;
        const struct image *image =
            &recording->images.items[recording->threads.items[life->thread].image];
        if (life->thread && life->tid == life->pid)
            *VECTOR_ADD(&household_of(kinship, life->system, image->header.parent_pid)->children) =
                life;
    }
}

/* Whether the thread went into another state when the waiter woke. */
static bool may_have_woken(const struct life *life, const struct wait_span *span)
{
    uint64_t from_ns = span->end_ns - LESSER(span->end_ns, SAME_MOMENT_NS);
    size_t at = spans_search(&life->blocked, from_ns);
    return at == life->blocked.count
               ? life->end_ns >= from_ns
               : life->blocked.items[at].end_ns <= span->end_ns + SAME_MOMENT_NS ||
                     life->blocked.items[at].start_ns >= from_ns;
}

/* A timer's thread sleeps at one place again and again. */
static bool repeats(const struct life *life, const struct wait_span *span)
{
    size_t at = (size_t)(span - life->blocked.items);
    return span->has_woken || (at && span[-1].stack == span->stack) ||
           (at + 1 < life->blocked.count && span[1].stack == span->stack);
}

/* Whether the wait lasted until the recording ended, or its process was killed. */
static bool is_unanswered(const struct election *election)
{
    const struct life *waiter = election->waiter;
    const struct recording *recording = election->recording;
    const struct image *image =
        &recording->images.items[recording->threads.items[waiter->thread].image];
    return !election->span->has_woken &&
           election->span->end_ns + SAME_MOMENT_NS >= waiter->end_ns &&
           image->header.ending != ENDING_EXIT;
}

/* How much a wait suggests that its thread had work. Running counts as 4. */
static double worth_of(const struct election *election, const struct life *life,
                       const struct wait_span *span, bool is_likely)
{
    const struct wait_span *own = election->span;
    bool is_whole = span->start_ns <= own->start_ns + SAME_MOMENT_NS && !span->has_woken;
    /* One span covers many waits of a thread that relays what another process sends. */
    const char *peers = recording_text(election->recording, span->peers);
    bool relays = span->has_woken && span->kind == WAIT_PIPE && *peers &&
                  scan_number(&peers, 10) != life->pid;
    if (span->is_idle ||
        (!relays && span->end_ns > own->end_ns + SAME_MOMENT_NS && span->start_ns < own->end_ns &&
         (span->kind == WAIT_CONDITION ||
          span->end_ns - own->end_ns > own->end_ns - own->start_ns)))
        return 0;
    switch (span->kind) {
    case WAIT_LOCK:
    case WAIT_GIL:
    case WAIT_DISK:
    case WAIT_GPU:
        return 3;
    case WAIT_NETWORK:
    case WAIT_PIPE:
    case WAIT_CHILD:
        return own->is_idle && is_whole ? 0 : 2;
    case WAIT_SLEEP:
        if (!is_likely || own->is_idle)
            return 0;
        return !repeats(life, span)                                     ? 1
               : is_unanswered(election) && own->kind == WAIT_CONDITION ? 0
                                                                        : 0.6;
    default:
        return 0;
    }
}

static void consider(struct election *election, const struct life *life, enum relation relation)
{
    uint64_t time_ns = election->time_ns;
    if (life->start_ns > time_ns)
        election->next_birth_ns = LESSER(election->next_birth_ns, life->start_ns);
    if (life == election->waiter || !life_covers(life, time_ns))
        return;
    uint64_t end_ns = LESSER(election->span->end_ns, life->end_ns);
    size_t first = spans_search(&life->blocked, time_ns);
    if (first + MOST_WEIGHED_SPANS < life->blocked.count)
        end_ns = LESSER(end_ns, life->blocked.items[first + MOST_WEIGHED_SPANS - 1].end_ns);
    bool is_likely = relation != RELATION_GUESS || may_have_woken(life, election->span);
    double sum = 4.0 * (double)(end_ns - time_ns);
    for (size_t i = first; i < life->blocked.count && life->blocked.items[i].start_ns < end_ns;
         i++) {
        const struct wait_span *span = &life->blocked.items[i];
        sum -= (4.0 - worth_of(election, life, span, is_likely)) *
               (double)(LESSER(span->end_ns, end_ns) - GREATER(span->start_ns, time_ns));
    }
    double score = sum / (double)(end_ns - time_ns);
    /* A thread that is only starting or ending seems to run. */
    if (relation == RELATION_GUESS && score < 0.5)
        return;
    score += (is_likely ? 0.25 : 0) + (life->tid == life->pid ? 0.01 : 0);
    if (score > election->best_score) {
        election->best_score = score;
        election->best = (struct successor){life, relation, end_ns};
    }
}

static void consider_all(struct election *election, const life_list *lives, enum relation relation)
{
    VECTOR_EACH(life, lives)
        consider(election, *life, relation);
}

/* A child is followed from its first thread; a server answers on any. */
static void consider_peers(struct kinship *kinship, struct election *election)
{
    const struct life *waiter = election->waiter;
    const struct wait_span *span = election->span;
    const char *at = recording_text(kinship->log->recording, span->peers);
    for (uint32_t pid; (pid = (uint32_t)scan_number(&at, 10)); at += *at == ' ') {
        const struct life *first = wait_log_find(kinship->log, waiter, pid, election->time_ns);
        if (span->kind != WAIT_CHILD)
            consider_all(election, &household_of(kinship, waiter->system, pid)->threads,
                         pid == waiter->pid ? RELATION_GUESS : RELATION_PEER);
        else if (first && first->is_watched)
            consider(election, first, RELATION_CHILD);
    }
}

struct successor successor_find(struct kinship *kinship, const struct life *waiter,
                                const struct wait_span *span, uint64_t time_ns)
{
    if (!kinship->households.count)
        sort_lives(kinship);
    struct election election = {kinship->log->recording, waiter, span, time_ns,
                                .next_birth_ns = span->end_ns};
    const struct life *holder =
        span->holder ? wait_log_find(kinship->log, waiter, span->holder, time_ns) : NULL;
    if (holder && holder->is_watched && life_covers(holder, time_ns))
        return (struct successor){holder, RELATION_HOLDER, LESSER(span->end_ns, holder->end_ns)};
    if (holder && holder->start_ns > time_ns)
        election.next_birth_ns = LESSER(election.next_birth_ns, holder->start_ns);
    bool is_vague = !span->holder && (span->kind == WAIT_CONDITION || span->kind == WAIT_OTHER ||
                                      span->kind == WAIT_LOCK || span->is_idle);
    if (span->peers) {
        consider_peers(kinship, &election);
    } else if (is_vague || span->kind == WAIT_CHILD) {
        const struct household *own = household_of(kinship, waiter->system, waiter->pid);
        if (is_vague)
            consider_all(&election, &own->threads, RELATION_GUESS);
        /* A shell waits for its children's signals. */
        if (span->kind != WAIT_LOCK)
            consider_all(&election, &own->children,
                         span->kind == WAIT_CHILD || (span->kind == WAIT_OTHER && !span->is_idle)
                             ? RELATION_CHILD
                             : RELATION_GUESS);
    }
    election.best.until_ns = election.best.life
                                 ? LESSER(election.best.until_ns, election.next_birth_ns)
                                 : election.next_birth_ns;
    return election.best;
}
