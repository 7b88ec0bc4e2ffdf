#include "record/agent/descriptors.h"

#include "base/kernel_call.h"
#include "base/kernel_thread.h"
#include "record/agent/agent.h"
#include "record/agent/libc.h"
#include "record/agent/signals/signals.h"

#include <linux/futex.h>

#define UNSHARE_FIRST 2 /* CLOSE_RANGE_UNSHARE, since Linux 5.9 */
/* The helper runs on the caller's stack, starting this far below the caller's stack pointer. */
#define ROOM_FOR_CALLER 512
#define LINKS_WITH_ONE_THREAD 3

struct errand {
    void (*step)(void *);
    void *argument;
    bool shares_table; /* start with CLONE_FILES, to avoid copying a large table */
    bool is_done;
    uint32_t is_running; /* the kernel clears this when the helper has exited */
};

static __thread bool is_within;

static bool has_other_threads(void)
{
    struct kernel_stat tasks = {0};
    return !(libc.is_single_threaded && *libc.is_single_threaded) &&
           (syscall(KERNEL_FSTATAT, AT_FDCWD, "/proc/self/task", &tasks, 0) != 0 ||
            tasks.st_nlink != LINKS_WITH_ONE_THREAD);
}

static bool leave_shared_table(void)
{
    unsigned held = (unsigned)__atomic_load_n(&agent.journal.held, __ATOMIC_RELAXED);
    if (syscall(SYS_close_range, held ? held + 1 : 0, ~0U, UNSHARE_FIRST) != 0)
        return false;
    if (held)
        syscall(SYS_close_range, 0, held - 1, 0);
    return true;
}

static void help(void *argument)
{
    struct errand *errand = argument;
    syscall(SYS_set_tid_address, &errand->is_running);
    if (errand->shares_table && !leave_shared_table())
        return;
    kernel_block_all_but_faults();
    errand->step(errand->argument);
    errand->is_done = true;
}

/* While the helper runs, this thread must call no function: the helper uses its stack and errno. */
static __attribute__((noinline)) void send_helper(struct errand *errand)
{
    const long waiting[KERNEL_CALL_ARGUMENTS] = {(long)&errand->is_running, FUTEX_WAIT, 1};
    struct unwind_registers registers;
    arch_capture_registers(&registers);
    void **top =
        (void **)(((uintptr_t)registers.values[ARCH_UNWINDER.sp] - ROOM_FOR_CALLER) & -16UL);
    top[0] = help;
    top[1] = errand;
    errand->is_running = 1;
    if (kernel_start_thread(HELPER_FLAGS | (errand->shares_table ? CLONE_FILES : 0), top) < 0)
        return;
    while (__atomic_load_n(&errand->is_running, __ATOMIC_ACQUIRE))
        kernel_call(SYS_futex, waiting);
}

/* Returns false if no helper could be made, as at a limit on threads or under an emulator. */
static bool run_in_helper(void (*step)(void *), void *argument)
{
    static bool lacks_close_range;
    struct errand errand = {step, argument, .shares_table = !lacks_close_range};
    send_helper(&errand);
    if (!errand.is_done && !errand.is_running) {
        lacks_close_range = true;
        errand.shares_table = false;
        send_helper(&errand);
    }
    return errand.is_done;
}

void descriptors_use(void (*step)(void *), void *argument)
{
    if (is_within) {
        step(argument);
        return;
    }
    struct kernel_mask mask = kernel_change_mask(SIG_SETMASK, mask_full());
    is_within = true;
    if (!has_other_threads() || !run_in_helper(step, argument)) {
        kernel_block_all_but_faults();
        step(argument);
    }
    is_within = false;
    kernel_change_mask(SIG_SETMASK, mask);
}
