#include "record/agent/memory_lock.h"

#include "record/agent/agent.h"
#include "record/agent/libc.h"
#include "record/agent/own_memory.h"
#include "record/agent/stacks/maps.h"

#ifndef MCL_ONFAULT
#define MCL_ONFAULT 4 /* since Linux 4.4, like mlock2 */
#endif
#define LOCK_ON_FAULT 1

struct survey {
    int flags; /* mlockall flags; or 0, to only count the bytes */
    uint64_t bytes;
};

/* As in mlockall(), a range that cannot be populated, such as a guard page, is not an error. */
static void take_range(struct survey *survey, uintptr_t start, size_t size)
{
    survey->bytes += size;
#ifdef SYS_mlock2
    if (survey->flags & MCL_ONFAULT) {
        syscall(SYS_mlock2, start, size, LOCK_ON_FAULT);
        return;
    }
#endif
    if (survey->flags)
        syscall(SYS_mlock, start, size);
}

/* The kernel merges adjacent mappings, so part of this one may be the agent's. */
static bool take_mapping(void *context, const struct mapped_range *range)
{
    if (maps_is_journal(range) || text_equals(range->path, "anon_inode:[perf_event]") ||
        text_equals(range->path, "[vsyscall]"))
        return true;
    struct address_range rest = {(uintptr_t)range->start, (uintptr_t)range->end};
    while (rest.start < rest.end) {
        struct address_range own = own_memory_first_in(rest);
        if (own.start > rest.start)
            take_range(context, rest.start, own.start - rest.start);
        rest.start = own.end;
    }
    return true;
}

static int lock_by_kernel(int flags)
{
    return NEXT(mlockall)(flags);
}

int memory_lock_all(int flags)
{
    if (!agent_owns_process() || flags & ~(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT))
        return lock_by_kernel(flags);
    if (flags & MCL_FUTURE)
        own_memory_expect_locks();
    int saved_errno = errno;
    struct survey survey = {0};
    bool is_surveyed = flags & MCL_CURRENT && maps_visit(take_mapping, &survey) && survey.bytes;
    errno = saved_errno;
    if (!is_surveyed)
        return lock_by_kernel(flags);
    /* Only the kernel knows if the limit applies to us. With MCL_ONFAULT, asking fills no page. */
    if (survey.bytes > sys_limit(RLIMIT_MEMLOCK) && lock_by_kernel(flags | MCL_ONFAULT) != 0)
        return errno == EINVAL ? lock_by_kernel(flags) : -1;
    syscall(SYS_munlockall);
    if (flags & MCL_FUTURE && lock_by_kernel(flags & ~MCL_CURRENT) != 0)
        return -1;
    maps_visit(take_mapping, &(struct survey){.flags = flags});
    errno = saved_errno;
    return 0;
}

EXPORTED int mlockall(int flags)
{
    return memory_lock_all(flags);
}
