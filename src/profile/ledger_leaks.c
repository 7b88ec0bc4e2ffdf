/* Turns the objects that are left at an image's end into leaks. */
#include "profile/ledger.h"

/* Matching takes the product of the two counts, so beyond this it goes by order alone. */
#define MOST_COMPARISONS 1000000

struct conclusion {
    struct ledger *ledger;
    struct map retain_index;
    struct map kept_index;
    struct map seen;           /* (leak, object): it is listed as kept alive */
    struct map claimed;        /* (object): a leak has its bytes */
    struct map details;        /* (site, detail): an object of that sort is left */
    VECTOR(uint64_t) distinct; /* by site: how many sorts */
};

/* How many frames, from the root, two stacks share. */
static unsigned kinship(const struct recording *recording, uint32_t a, uint32_t b)
{
    const struct stack *stacks = recording->stacks.items;
    while (a != b) {
        if (stacks[a].depth > stacks[b].depth)
            a = stacks[a].callers;
        else
            b = stacks[b].callers;
    }
    return stacks[a].depth;
}

/* A release does not say which reference it gives up. It is taken to be the one whose stack is
 * most like its own. Among equals it is the first in the list. */
static void match(const struct recording *recording, share_list *references,
                  const struct link *release, bool compare)
{
    for (uint64_t left = release->count; left;) {
        struct share *best = NULL;
        unsigned best_score = 0;
        VECTOR_EACH(reference, references) {
            if (!reference->count)
                continue;
            unsigned score = compare ? 2 * kinship(recording, reference->stack, release->stack) +
                                           (reference->test == release->test)
                                     : 0;
            if (!best || score > best_score) {
                best = reference;
                best_score = score;
            }
        }
        if (!best)
            return;
        uint64_t taken = LESSER(left, best->count);
        best->count -= taken;
        left -= taken;
    }
}

static void add_unmatched_retains(struct conclusion *work, uint32_t number,
                                  const struct holding *object)
{
    struct ledger *ledger = work->ledger;
    const struct link *links = ledger->holdings.links.items;
    share_list references = {0};
    size_t releases = 0;
    *VECTOR_ADD(&references) = ledger_share(ledger, object);
    references.items[0].count = !object->revived;
    for (const struct link *link = &links[object->links]; link != links;
         link = &links[link->next]) {
        releases += link->kind == LINK_RELEASE;
        if (link->kind == LINK_RETAIN)
            *VECTOR_ADD(&references) =
                (struct share){.stack = link->stack, .test = link->test, .count = link->count};
    }
    for (const struct link *link = &links[object->links]; link != links; link = &links[link->next])
        if (link->kind == LINK_RELEASE)
            match(ledger->recording, &references, link,
                  releases * references.count < MOST_COMPARISONS);
    for (size_t i = 1; i < references.count; i++)
        if (references.items[i].count)
            shares_add(&ledger->verdicts.leaks.items[number - 1].retains, &work->retain_index,
                       number, &references.items[i]);
    VECTOR_FREE(&references);
}

static bool is_first(struct map *set, uint64_t a, uint64_t b)
{
    size_t before = set->count;
    map_intern(set, a, b, 1);
    return set->count > before;
}

static void add_kept(struct conclusion *work, uint32_t number, const struct holding *object)
{
    const struct holding *objects = work->ledger->holdings.objects.items;
    struct leak *leak = &work->ledger->verdicts.leaks.items[number - 1];
    for (uint32_t index = object->parent;
         index && !objects[index].references && is_first(&work->seen, number, index);
         index = objects[index].parent) {
        struct share share = ledger_share(work->ledger, &objects[index]);
        shares_add(&leak->kept, &work->kept_index, number, &share);
        if (is_first(&work->claimed, index, 0))
            leak->kept_bytes += share.bytes;
    }
}

static void add_object(struct conclusion *work, const struct holding *object)
{
    struct ledger *ledger = work->ledger;
    struct origin *origin = ledger_origin(ledger, object);
    VECTOR_EXTEND(&work->distinct, (size_t)origin->site + 1);
    work->distinct.items[origin->site] += is_first(&work->details, origin->site, object->detail);
    if (!origin->selected)
        return;
    if (origin->leak) {
        struct share *held = &ledger->verdicts.leaks.items[origin->leak - 1].held;
        held->count++;
        held->bytes += object->bytes;
    } else {
        *VECTOR_ADD(&ledger->verdicts.leaks) = (struct leak){
            .image = ledger->image, .held = ledger_share(ledger, object), .detail = object->detail};
        origin->leak = (uint32_t)ledger->verdicts.leaks.count;
    }
    if (object->retained)
        add_unmatched_retains(work, origin->leak, object);
    add_kept(work, origin->leak, object);
}

void ledger_conclude_leaks(struct ledger *ledger)
{
    struct conclusion work = {.ledger = ledger};
    VECTOR_EACH(object, &ledger->holdings.objects)
        if (object->references)
            add_object(&work, object);
    VECTOR_EXTEND(&work.distinct, ledger->growth.sites.count);
    VECTOR_EACH(origin, &ledger->origins) {
        if (!origin->leak)
            continue;
        struct leak *leak = &ledger->verdicts.leaks.items[origin->leak - 1];
        leak->made_once =
            ledger->growth.sites.items[origin->site].made == work.distinct.items[origin->site];
        shares_sort(&leak->retains);
        shares_sort(&leak->kept);
    }
    map_deinit(&work.retain_index);
    map_deinit(&work.kept_index);
    map_deinit(&work.seen);
    map_deinit(&work.claimed);
    map_deinit(&work.details);
    VECTOR_FREE(&work.distinct);
}
