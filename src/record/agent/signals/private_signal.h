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

/* qemu passes on the host's SI_TIMER, whose value means SI_ASYNCIO on MIPS. */
static inline bool private_signal_is_timer(int code)
{
    return code == SI_TIMER || code == SI_ASYNCIO;
}

/* The stack pointer at this thread's last timer or perf signal. Anyone may clear it. */
extern __thread volatile uintptr_t private_signal_last_sp;

/* True while the receiver runs. SIGSEGV and SIGBUS are unblocked then. */
extern __thread bool private_signal_is_in_handler;

/* `receiver` gets the signals that a timer or a perf event's descriptor sends. */
bool private_signal_start(void (*receiver)(const siginfo_t *info, void *context));

/* glibc installs its own handler at the first pthread_cancel. This puts the agent's back on top. */
void private_signal_reclaim(void);

/* Gives the signal back to the C library. Nothing may send it any more. */
void private_signal_withdraw(void);

/* Whether this is the SIGIO that the kernel sends instead of the private signal when the user's
 * signal queue is full. `is_handled` says that the program handles SIGIO. Preserves errno. */
bool private_signal_has_overflowed(const siginfo_t *info, bool is_handled);

/* Blocks or unblocks it in the calling thread. Returns whether it was blocked. Preserves errno. */
bool private_signal_block(bool blocked);

/* Discards the calling thread's pending instances, which would kill the new image after an exec. */
void private_signal_drain(void);
