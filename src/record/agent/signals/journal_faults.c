#include "record/agent/signals/journal_faults.h"

#include "record/agent/agent.h"
#include "record/agent/memory.h"
#include "record/agent/stacks/maps.h"

#include <linux/futex.h>

struct search {
    uintptr_t address;
    bool is_journal;
};

static bool look_at(void *context, const struct mapped_range *range)
{
    struct search *search = context;
    if (search->address >= range->end)
        return true;
    search->is_journal = search->address >= range->start && maps_is_journal(range);
    return false;
}

/* Puts private memory in the page's place, with its contents if they can still be read. */
static bool replace_page(uintptr_t address)
{
    uintptr_t page = address & -agent.page_size;
    void *copy = sys_map_private(agent.page_size);
    if (copy && memory_is_readable(page, 1))
        memcpy(copy, (const void *)page, agent.page_size);
    return copy && syscall(SYS_mremap, copy, agent.page_size, agent.page_size,
                           MREMAP_MAYMOVE | MREMAP_FIXED, page) != -1;
}

/* FUTEX_WAKE_OP has the kernel do the store, so a bad page gives an error instead of a signal. */
static bool try_store(uint32_t *word, uint32_t value)
{
    return syscall(SYS_futex, word, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
                   FUTEX_OP(FUTEX_OP_SET, value, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

bool journal_fault_absorb(const siginfo_t *info)
{
    if (info->si_signo != SIGBUS || info->si_code != BUS_ADRERR || !agent.started)
        return false;
    int saved_errno = errno;
    struct search search = {(uintptr_t)info->si_addr};
    bool absorbed =
        maps_visit(look_at, &search) && search.is_journal && replace_page(search.address);
    struct journal_header *header = agent.journal.header;
    if (absorbed && header && !try_store(&header->stop, STOP_DISK) &&
        replace_page((uintptr_t)header))
        header->stop = STOP_DISK;
    errno = saved_errno;
    return absorbed;
}
