/* Signal masks and actions by raw system call, bypassing the C library and the agent's wrappers.
 * Every function here is signal-safe. */
#pragma once

#include "base/sys.h"
#include "record/agent/arch/arch.h"

#include <signal.h>

#define MASK_WORD_BITS (8 * sizeof(unsigned long))
#define LAST_SIGNAL ((int)(8 * sizeof(struct kernel_mask)))

typedef void signal_handler(int number, siginfo_t *info, void *context);

static inline bool signal_can_be_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE;
}

static inline bool mask_has(const struct kernel_mask *mask, int number)
{
    return mask->words[(number - 1) / MASK_WORD_BITS] >> (number - 1) % MASK_WORD_BITS & 1;
}

static inline void mask_set(struct kernel_mask *mask, int number, bool member)
{
    if (mask_has(mask, number) != member)
        mask->words[(number - 1) / MASK_WORD_BITS] ^= 1UL << (number - 1) % MASK_WORD_BITS;
}

static inline struct kernel_mask mask_union(struct kernel_mask mask, struct kernel_mask other)
{
    for (size_t i = 0; i < sizeof mask.words / sizeof *mask.words; i++)
        mask.words[i] |= other.words[i];
    return mask;
}

static inline struct kernel_mask mask_full(void)
{
    struct kernel_mask mask;
    __builtin_memset(&mask, 0xff, sizeof mask);
    return mask;
}

/* Returns only SIGSEGV and SIGBUS if `member`, or else all other signals. The agent recovers from
 * some faults of its own, but a fault whose signal is blocked kills the process. */
static inline struct kernel_mask mask_of_faults(bool member)
{
    struct kernel_mask mask = member ? (struct kernel_mask){0} : mask_full();
    mask_set(&mask, SIGSEGV, member);
    mask_set(&mask, SIGBUS, member);
    return mask;
}

static inline bool mask_has_faults(const struct kernel_mask *mask)
{
    return mask_has(mask, SIGSEGV) || mask_has(mask, SIGBUS);
}

/* A sigset_t begins with the kernel's mask. */
static inline struct kernel_mask *mask_in(sigset_t *set)
{
    return (struct kernel_mask *)set;
}

/* Returns the mask from before. */
static inline struct kernel_mask kernel_change_mask(int how, struct kernel_mask mask)
{
    struct kernel_mask old = {0};
    syscall(SYS_rt_sigprocmask, how, &mask, &old, sizeof mask);
    return old;
}

/* Keeps the program's handlers from interrupting the agent. Returns the previous mask. */
static inline struct kernel_mask kernel_block_all_but_faults(void)
{
    return kernel_change_mask(SIG_SETMASK, mask_of_faults(false));
}

static inline bool kernel_sigaction(int number, const struct kernel_action *action,
                                    struct kernel_action *old)
{
    return syscall(SYS_rt_sigaction, number, action, old, sizeof(struct kernel_mask)) == 0;
}

/* An action that runs on the alternate stack, with every signal blocked. */
static inline struct kernel_action agent_action(signal_handler *handler)
{
    struct kernel_action action = {
        .handler = handler,
        .flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART,
        .mask = mask_full(),
    };
    arch_complete_action(&action);
    return action;
}
