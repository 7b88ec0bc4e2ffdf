#include "agent/memory.h"

#include "agent/agent.h"
#include "agent/arch/arch.h"
#include "base/sys.h"

#include <errno.h>
#include <linux/futex.h>

#define NO_SUCH_OPERATION (-1)

static bool probe_works;

/* sigprocmask copies its mask in before it looks at the operation, so with a meaningless
 * operation it does nothing but tell EFAULT from EINVAL. Unlike process_vm_readv, every sandbox
 * and emulator allows it. */
static bool probe(uintptr_t address)
{
    syscall(SYS_rt_sigprocmask, NO_SUCH_OPERATION, address, NULL, sizeof(struct kernel_mask));
    return errno == EINVAL;
}

void memory_start(void)
{
    probe_works = !probe(sizeof(struct kernel_mask));
}

bool memory_is_readable(uintptr_t address, size_t size)
{
    uintptr_t page = address & -agent.page_size;
    if (!probe_works || !page || address + size < address)
        return false;
    for (; page < address + size; page += agent.page_size)
        if (!probe(page))
            return false;
    return true;
}

/* Asks to move no waiters from one futex to another, on condition that the first has that value. */
bool memory_holds(const uint32_t *word, uint32_t value)
{
    static uint32_t unused;
    return syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, &unused, value) == 0 ||
           (errno != EAGAIN && errno != EFAULT);
}
