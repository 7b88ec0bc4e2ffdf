/* Wraps the calls that wait with a temporary signal mask. If a sample is due just as one of the
 * program's signals ends the wait, the kernel delivers the sample first and restores the old mask.
 * The call then fails with EINTR though the program's handler has not run. So the hooks briefly
 * apply the temporary mask again. The asm labels keep the plain symbol names where the headers
 * redirect them for a 64-bit time_t. */
#include "record/agent/libc.h"
#include "record/agent/signals/private_signal.h"
#include "record/agent/signals/signals.h"

#include <errno.h>

/* Larger than the C library's frames, and smaller than a signal frame. So a sample taken farther
 * than this below the hook was taken in the program's handler, which has therefore run. */
#define NEAR_BYTES 512

static inline __attribute__((always_inline)) int finish_wait(int result, const sigset_t *mask)
{
    uintptr_t depth = (uintptr_t)__builtin_frame_address(0) - private_signal_last_sp;
    if (result >= 0 || errno != EINTR || depth > NEAR_BYTES)
        return result;
    struct kernel_mask usual = kernel_change_mask(SIG_SETMASK, *mask_in((sigset_t *)mask));
    kernel_change_mask(SIG_SETMASK, usual);
    errno = EINTR;
    return result;
}

#define DEFINE_HOOK(name, parameters, arguments)        \
    EXPORTED int hook_##name parameters __asm__(#name); \
    int hook_##name parameters                          \
    {                                                   \
        if (!mask)                                      \
            return NEXT(name) arguments;                \
        private_signal_last_sp = 0;                     \
        return finish_wait(NEXT(name) arguments, mask); \
    }

EXPORTED int sigsuspend(const sigset_t *mask)
{
    private_signal_last_sp = 0;
    return finish_wait(NEXT(sigsuspend)(mask), mask);
}

/* Without a mask, these end in a tail call. */
DEFINE_HOOK(ppoll, (struct pollfd * files, nfds_t count, const void *time, const sigset_t *mask),
            (files, count, time, mask))
DEFINE_HOOK(pselect,
            (int count, fd_set *in, fd_set *out, fd_set *odd, const void *time,
             const sigset_t *mask),
            (count, in, out, odd, time, mask))
DEFINE_HOOK(epoll_pwait,
            (int file, struct epoll_event *events, int count, int ms, const sigset_t *mask),
            (file, events, count, ms, mask))
#ifdef __GLIBC__
DEFINE_HOOK(__ppoll_chk,
            (struct pollfd * files, nfds_t count, const void *time, const sigset_t *mask,
             size_t size),
            (files, count, time, mask, size))
#endif
