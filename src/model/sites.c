#include "model/sites.h"

#include "base/hash.h"

void sites_deinit(struct sites *sites)
{
    VECTOR_FREE(&sites->same);
    VECTOR_FREE(&sites->same_places);
    map_deinit(&sites->index);
}

/* Hashes a place's functions, files and lines. A place without a line is equal only to itself. */
static uint64_t source_hash(struct recording *recording, uint32_t place)
{
    uint32_t module = recording->places.items[place].module;
    size_t count = 0;
    const struct symbol *symbols = module ? recording_symbols(recording, place, &count) : NULL;
    if (!count || !symbols->line)
        return place;
    uint64_t hash = module;
    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++)
        hash =
            hash_pair(hash_pair(hash, symbol->name), (uint64_t)symbol->file << 32 | symbol->line);
    return hash;
}

static uint32_t first_alike(struct sites *sites, uint32_t place)
{
    VECTOR_EXTEND(&sites->same_places, (size_t)place + 1);
    if (!sites->same_places.items[place])
        sites->same_places.items[place] =
            map_intern(&sites->index, UINT64_MAX, source_hash(sites->recording, place), place);
    return sites->same_places.items[place];
}

/* Drops Stackfall's own frames, except the outermost of those at the leaf. Stacks that differ only
 * in that frame count as equal. */
uint32_t sites_stack(struct sites *sites, uint32_t stack)
{
    VECTOR_EXTEND(&sites->same, (size_t)stack + 1);
    if (stack && !sites->same.items[stack]) {
        struct stack frame = sites->recording->stacks.items[stack];
        uint32_t callers = sites_stack(sites, frame.callers);
        bool is_own = owners_of_leaf(sites->recording, stack) & OWNER_STACKFALL;
        bool follows_own = owners_of_leaf(sites->recording, callers) & OWNER_STACKFALL;
        uint32_t visible = follows_own
                               ? sites_stack(sites, sites->recording->stacks.items[callers].callers)
                               : callers;
        uint32_t place = is_own ? 0 : first_alike(sites, frame.place);
        sites->same.items[stack] = is_own && follows_own ? callers
                                   : is_own ? map_intern(&sites->index, visible, 0, stack)
                                   : visible == frame.callers && place == frame.place
                                       ? stack
                                       : recording_add_stack(sites->recording, visible, place);
    }
    return sites->same.items[stack];
}
