#include "record/agent/signals/interruptions.h"

#include "record/agent/libc.h"
#include "record/agent/memory.h"
#include "record/agent/signals/private_signal.h"
#include "record/agent/signals/signals.h"

#define RING_WAITS 1 /* IORING_ENTER_GETEVENTS */
#define RING_ALL_FLAGS 0xff
#define RING_MOST_ENTRIES 65536

static __thread uint64_t handled_at;

static uint64_t place_of(const void *context)
{
    struct unwind_registers registers;
    arch_context_registers(context, &registers);
    return registers.pc ^ registers.values[ARCH_UNWINDER.sp] << 16;
}

void interruptions_note_handler(const void *context)
{
    handled_at = place_of(context);
}

#if defined __x86_64__ || defined __aarch64__
/* Whether one of the program's handlers has run at this pc and sp, or has a signal pending. */
static bool is_programs_own(ucontext_t *context)
{
    struct kernel_mask pending = {0};
    syscall(SYS_rt_sigpending, &pending, sizeof pending);
    mask_set(&pending, PRIVATE_SIGNAL, false);
    return handled_at == place_of(context) ||
           pending.words[0] & ~mask_in(&context->uc_sigmask)->words[0];
}
#endif

#if defined __x86_64__
#define CALL_SIZE 2 /* syscall */
#define LOAD_SIZE 5 /* mov $NUMBER, %eax */
#define LOAD_OPCODE 0xb8
#define FARTHEST_LOAD 512 /* how far back to look, if the load was hoisted out of a loop */

static bool is_restartable(long number)
{
    return number == SYS_poll || number == SYS_ppoll || number == SYS_select ||
           number == SYS_pselect6 || number == SYS_nanosleep || number == SYS_clock_nanosleep ||
           number == SYS_pause || number == SYS_rt_sigsuspend || number == SYS_io_uring_enter;
}

/* The kernel has overwritten the call's number with its result, so it is read from the code. */
static long number_of_call(const uint8_t *after, bool fits_ring)
{
    static const int32_t ring_number = SYS_io_uring_enter;
    const uint8_t *load = after - CALL_SIZE - LOAD_SIZE;
    int32_t number;
    if (!memory_is_readable((uintptr_t)load, LOAD_SIZE + CALL_SIZE) || after[-2] != 0x0f ||
        after[-1] != 0x05)
        return -1;
    memcpy(&number, load + 1, sizeof number);
    if (*load == LOAD_OPCODE && (uint32_t)number < 1024)
        return number;
    return fits_ring && memory_is_readable((uintptr_t)after - FARTHEST_LOAD, FARTHEST_LOAD) &&
                   libc.memmem(after - FARTHEST_LOAD, FARTHEST_LOAD, &ring_number, sizeof number)
               ? ring_number
               : -1;
}

void interruptions_undo(void *context)
{
    greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
    /* `syscall` leaves its return address in rcx, so otherwise no call has just returned. */
    if (saved[REG_RCX] != saved[REG_RIP])
        return;
    bool fits_ring = saved[REG_R10] & RING_WAITS && (uint32_t)saved[REG_R10] <= RING_ALL_FLAGS &&
                     (uint32_t)saved[REG_RDX] - 1 < RING_MOST_ENTRIES;
    /* If io_uring_enter has submitted entries, it returns their count even when interrupted. */
    bool has_submitted =
        fits_ring && saved[REG_RAX] > 0 && saved[REG_RAX] == (uint32_t)saved[REG_RSI];
    if (saved[REG_RAX] != -EINTR && !has_submitted)
        return;
    long number = number_of_call((const uint8_t *)saved[REG_RIP], fits_ring);
    if (!is_restartable(number) || (has_submitted && number != SYS_io_uring_enter) ||
        is_programs_own(context))
        return;
    if (has_submitted) {
        arch_wait_again(context);
    } else {
        saved[REG_RAX] = number;
        saved[REG_RIP] -= CALL_SIZE;
    }
}
#elif defined __aarch64__
#define CALL_INSTRUCTION 0xd4000001 /* svc 0 */

/* The result has overwritten the first argument, so the call cannot be restarted. But
 * io_uring_enter may return 0 with no completions, and its callers then wait again. */
void interruptions_undo(void *context)
{
    mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
    const uint32_t *call = (const uint32_t *)saved->pc - 1;
    if (saved->regs[0] == (uint64_t)-EINTR && saved->regs[8] == SYS_io_uring_enter &&
        memory_is_readable((uintptr_t)call, sizeof *call) && *call == CALL_INSTRUCTION &&
        !is_programs_own(context))
        saved->regs[0] = 0;
}
#else
/* On other CPUs the timer counts only user time, so it never fires within a system call. */
void interruptions_undo(void *context)
{
    (void)context;
}
#endif
