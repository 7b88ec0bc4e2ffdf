/* A signal that the program cannot see.
 *
 * The C library keeps a signal for cancelling threads, and hides it: sigaction and sigaddset
 * refuse it, sigfillset leaves it out, and sigprocmask will not block it. So a program cannot take
 * it over, block it or wait for it, and none of those calls needs a wrapper. Debuggers let it
 * pass. The agent shares it with the library, whose own uses it passes on.
 *
 * Every function here is signal-safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __GLIBC__
#define PRIVATE_SIGNAL 32
#else
#define PRIVATE_SIGNAL 33 /* musl */
#endif

/* qemu passes on its host's code for a timer, which on MIPS has the other meaning. */
static inline bool private_signal_is_timer(int code)
{
    return code == SI_TIMER || code == SI_ASYNCIO;
}

/* The stack pointer at which a timer or a file last interrupted this thread. Anyone may clear it.
 */
extern __thread volatile uintptr_t private_signal_last_sp;

/* While the receiver runs. Faults are not blocked then. */
extern __thread bool private_signal_is_in_handler;

/* `receiver` gets those signals that a timer or a file sent. */
bool private_signal_start(void (*receiver)(const siginfo_t *info, void *context));

/* glibc installs its own handler at the first pthread_cancel. This gets back in front of it. */
void private_signal_reclaim(void);

/* Gives the signal back to the C library. Nothing may send it any more. */
void private_signal_withdraw(void);

/* Whether this is the SIGIO that the kernel sends in its place when the user's queue of pending
 * signals is full. `is_handled` tells that the program has a use for SIGIO. Preserves errno. */
bool private_signal_has_overflowed(const siginfo_t *info, bool is_handled);

/* For the calling thread. Returns whether it was blocked before. Preserves errno. */
bool private_signal_block(bool blocked);

/* Drops what is pending for the calling thread: after an exec, it would kill the new image. */
void private_signal_drain(void);
