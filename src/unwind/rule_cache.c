#include "unwind/rule_cache.h"

static void write_entry(struct rule_entry *entry, uint64_t address, uint32_t rule)
{
    uint32_t version = __atomic_load_n(&entry->version, __ATOMIC_RELAXED);
    if (version & 1 || !__atomic_compare_exchange_n(&entry->version, &version, version + 1, false,
                                                    __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return;
    __atomic_thread_fence(__ATOMIC_RELEASE);
    for (size_t i = 0; i < COUNT_OF(entry->address); i++)
        __atomic_store_n(&entry->address[i], (uintptr_t)(address >> 32 * i), __ATOMIC_RELAXED);
    __atomic_store_n(&entry->rule, rule, __ATOMIC_RELAXED);
    __atomic_store_n(&entry->version, version + 2, __ATOMIC_RELEASE);
}

void rule_cache_put(struct rule_cache *cache, uint64_t address, struct frame_rule rule)
{
    struct rule_entry *set = rule_cache_set(cache, address);
    /* Evict the way with the lower version: it was written less often, so it is the older one. */
    struct rule_entry *victim = set;
    for (struct rule_entry *entry = set; entry < set + RULE_CACHE_WAYS; entry++) {
        if (rule_entry_address(entry) == address)
            return;
        if (__atomic_load_n(&entry->version, __ATOMIC_RELAXED) <
            __atomic_load_n(&victim->version, __ATOMIC_RELAXED))
            victim = entry;
    }
    uint32_t bits;
    __builtin_memcpy(&bits, &rule, sizeof bits);
    write_entry(victim, address, bits);
}

void rule_cache_forget(struct rule_cache *cache, uint64_t start, uint64_t end)
{
    for (size_t set = 0; set < COUNT_OF(cache->sets); set++) {
        for (unsigned way = 0; way < RULE_CACHE_WAYS; way++) {
            struct rule_entry *entry = &cache->sets[set][way];
            if (rule_entry_address(entry) - start < end - start)
                write_entry(entry, 0, 0);
        }
    }
}
