#include "record/attach/system_calls.h"

#include "base/kernel_abi.h"
#include "record/attach/arch/arch.h"

/* The kernel does not restart these after a stop, since they do not track the time left. We stop
 * only threads that have just been running, so restarting with the full timeout is right. */
static const long waits_without_restart[] = {
    SYS_epoll_pwait,
    SYS_io_getevents,
    SYS_io_uring_enter,
    SYS_rt_sigtimedwait,
#ifdef SYS_epoll_wait
    SYS_epoll_wait,
#endif
#ifdef SYS_epoll_pwait2
    SYS_epoll_pwait2,
#endif
#ifdef SYS_rt_sigtimedwait_time64
    SYS_rt_sigtimedwait_time64,
#endif
#ifdef SYS_semop
    SYS_semop,
#endif
#ifdef SYS_semtimedop
    SYS_semtimedop,
#endif
};

/* These also fail with EINTR on a socket with a timeout, and with some drivers. Unlike the waits,
 * they may instead return early with a partial count. */
static const long transfers[] = {
    SYS_read,       SYS_readv,    SYS_write,  SYS_writev,  SYS_accept,  SYS_accept4,
    SYS_recvfrom,   SYS_recvmsg,  SYS_sendto, SYS_sendmsg, SYS_connect, SYS_sendmmsg,
    SYS_recvmmsg,   SYS_sendfile, SYS_splice, SYS_ioctl,
#ifdef SYS_sendfile64
    SYS_sendfile64,
#endif
#ifdef SYS_recv
    SYS_recv,
#endif
#ifdef SYS_send
    SYS_send,
#endif
};

static const long waits_with_restart[] = {
    SYS_futex,
    SYS_nanosleep,
    SYS_ppoll,
    SYS_pselect6,
    SYS_wait4,
    SYS_waitid,
    SYS_rt_sigsuspend,
    SYS_restart_syscall,
#ifdef SYS_clock_nanosleep
    SYS_clock_nanosleep,
#endif
#ifdef SYS_clock_nanosleep_time64
    SYS_clock_nanosleep_time64,
#endif
#ifdef SYS_futex_time64
    SYS_futex_time64,
#endif
#ifdef SYS_ppoll_time64
    SYS_ppoll_time64,
#endif
#ifdef SYS_pselect6_time64
    SYS_pselect6_time64,
#endif
#ifdef SYS_poll
    SYS_poll,
#endif
#ifdef SYS_select
    SYS_select,
#endif
#ifdef SYS__newselect
    SYS__newselect,
#endif
#ifdef SYS_waitpid
    SYS_waitpid,
#endif
#ifdef SYS_pause
    SYS_pause,
#endif
};

static bool is_among(long number, const long *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (list[i] == number)
            return true;
    return false;
}

#define IS_AMONG(number, list) is_among(number, list, COUNT_OF(list))

bool system_call_can_restart(long number)
{
    return IS_AMONG(number, waits_without_restart) || IS_AMONG(number, transfers);
}

bool system_call_hides_stops(long number)
{
    return IS_AMONG(number, waits_with_restart) ||
           (arch_can_undo_interruptions() &&
            (number == SYS_read || IS_AMONG(number, waits_without_restart)));
}
