#include "analysis/memory/holdings.h"

void holdings_deinit(struct holdings *holdings)
{
    VECTOR_FREE(&holdings->objects);
    VECTOR_FREE(&holdings->links);
    map_deinit(&holdings->by_handle);
    map_deinit(&holdings->link_index);
    *holdings = (struct holdings){0};
}

uint32_t holdings_find(const struct holdings *holdings, uint64_t handle)
{
    return map_get(&holdings->by_handle, handle, 0);
}

void holdings_unmark_destroyed(struct holdings *holdings, uint32_t object)
{
    struct gpu_object *all = holdings->objects.items;
    all[all[object].older].newer = all[object].newer;
    all[all[object].newer].older = all[object].older;
    holdings->destroyed--;
}

static void discard(struct holdings *holdings, uint32_t object)
{
    holdings->objects.items[object] = (struct gpu_object){.newer = holdings->unused_object};
    holdings->unused_object = object;
}

uint32_t holdings_add(struct holdings *holdings, uint64_t handle)
{
    VECTOR_EXTEND(&holdings->objects, 1);
    uint32_t object = holdings_find(holdings, handle);
    if (object) {
        holdings_unmark_destroyed(holdings, object);
    } else {
        object =
            map_intern(&holdings->by_handle, handle, 0,
                       holdings->unused_object ? holdings->unused_object : holdings->objects.count);
        VECTOR_EXTEND(&holdings->objects, (size_t)object + 1);
        holdings->unused_object = holdings->objects.items[object].newer;
    }
    struct gpu_object *entry = &holdings->objects.items[object];
    *entry = (struct gpu_object){
        .handle = handle,
        .earlier_sequence = entry->sequence,
        .earlier_origin = entry->origin,
        .earlier_release = entry->release,
    };
    return object;
}

void holdings_drop_handle(struct holdings *holdings, uint32_t object)
{
    holdings->objects.items[object].replaced = true;
    map_remove(&holdings->by_handle, holdings->objects.items[object].handle, 0);
}

void holdings_mark_destroyed(struct holdings *holdings, uint32_t object)
{
    struct gpu_object *all = holdings->objects.items;
    if (all[object].replaced) {
        discard(holdings, object);
        return;
    }
    all[object].older = all[0].older;
    all[object].newer = 0;
    all[all[0].older].newer = object;
    all[0].older = object;
    if (++holdings->destroyed <= HOLDINGS_REMEMBERED)
        return;
    uint32_t oldest = all[0].newer;
    holdings_unmark_destroyed(holdings, oldest);
    holdings_drop_handle(holdings, oldest);
    discard(holdings, oldest);
}

uint32_t holdings_find_link(const struct holdings *holdings, uint32_t object, enum link_kind kind,
                            uint64_t key)
{
    return map_get(&holdings->link_index, (uint64_t)kind << 32 | object, key);
}

struct link *holdings_link(struct holdings *holdings, uint32_t object, enum link_kind kind,
                           uint64_t key)
{
    VECTOR_EXTEND(&holdings->links, 1);
    size_t fresh = holdings->unused_link ? holdings->unused_link : holdings->links.count;
    uint32_t link = map_intern(&holdings->link_index, (uint64_t)kind << 32 | object, key, fresh);
    if (link == fresh) {
        VECTOR_EXTEND(&holdings->links, fresh + 1);
        struct link *all = holdings->links.items;
        uint32_t *first = &holdings->objects.items[object].links;
        holdings->unused_link = all[link].next;
        all[link] = (struct link){.kind = kind, .next = *first, .key = key};
        all[*first].previous = link;
        *first = link;
    }
    holdings->links.items[link].count++;
    return &holdings->links.items[link];
}

void holdings_unlink(struct holdings *holdings, uint32_t object, uint32_t link)
{
    struct link *all = holdings->links.items;
    map_remove(&holdings->link_index, (uint64_t)all[link].kind << 32 | object, all[link].key);
    *(all[link].previous ? &all[all[link].previous].next : &holdings->objects.items[object].links) =
        all[link].next;
    all[all[link].next].previous = all[link].previous;
    all[link].next = holdings->unused_link;
    holdings->unused_link = link;
}
