#include "analysis/gpu/launches.h"

#define MOST_OPEN_ENDED 65536
#define MOST_ALIASES 262144

void gpu_launches_deinit(struct gpu_launches *launches)
{
    VECTOR_FREE(&launches->all);
    VECTOR_FREE(&launches->free);
    VECTOR_FREE(&launches->open_ended);
    VECTOR_FREE(&launches->aliases);
    map_deinit(&launches->alias_index);
    map_deinit(&launches->index);
    map_deinit(&launches->open_ended_index);
    *launches = (struct gpu_launches){0};
}

struct gpu_launch *gpu_launches_find(struct gpu_launches *launches, uint64_t domain,
                                     uint64_t correlation, bool is_open_ended)
{
    uint32_t number = map_get(is_open_ended ? &launches->open_ended_index : &launches->index,
                              domain, correlation);
    if (!number)
        return NULL;
    return is_open_ended ? &launches->open_ended.items[number - 1]
                         : &launches->all.items[number - 1];
}

void gpu_launches_remove(struct gpu_launches *launches, struct gpu_launch *launch)
{
    if (launch->is_open_ended)
        map_remove(&launches->open_ended_index, launch->domain, launch->correlation);
    else
        *VECTOR_ADD(&launches->free) =
            map_remove(&launches->index, launch->domain, launch->correlation);
    *launch = (struct gpu_launch){0};
}

void gpu_launches_add(struct gpu_launches *launches, const struct gpu_launch *launch)
{
    struct gpu_launch *duplicate =
        gpu_launches_find(launches, launch->domain, launch->correlation, launch->is_open_ended);
    if (duplicate)
        gpu_launches_remove(launches, duplicate);
    if (launch->is_open_ended) {
        size_t slot = launches->open_ended_count++ % MOST_OPEN_ENDED;
        VECTOR_EXTEND(&launches->open_ended, slot + 1);
        if (launches->open_ended.items[slot].domain)
            gpu_launches_remove(launches, &launches->open_ended.items[slot]);
        launches->open_ended.items[slot] = *launch;
        map_intern(&launches->open_ended_index, launch->domain, launch->correlation, slot + 1);
        return;
    }
    size_t number = launches->free.count ? launches->free.items[--launches->free.count]
                                         : launches->all.count + 1;
    VECTOR_EXTEND(&launches->all, number);
    launches->all.items[number - 1] = *launch;
    map_intern(&launches->index, launch->domain, launch->correlation, number);
}

void gpu_launches_add_alias(struct gpu_launches *launches, struct alias_event alias)
{
    size_t slot = launches->alias_count++ % MOST_ALIASES;
    VECTOR_EXTEND(&launches->aliases, slot + 1);
    struct alias_event *oldest = &launches->aliases.items[slot];
    map_remove(&launches->alias_index, oldest->runtime, oldest->correlation);
    *oldest = alias;
    map_intern(&launches->alias_index, alias.runtime, alias.correlation, slot + 1);
}

uint64_t gpu_launches_resolve(const struct gpu_launches *launches, uint64_t domain,
                              uint64_t correlation)
{
    uint32_t number = map_get(&launches->alias_index, domain, correlation);
    return number ? launches->aliases.items[number - 1].launch : correlation;
}
