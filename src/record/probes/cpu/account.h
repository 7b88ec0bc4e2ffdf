/* Decides how much CPU time each sample of one thread stands for. Pure arithmetic.
 *
 * A CPU timer fires only at the kernel's tick, and from inside a system call its signal arrives
 * when the call returns. Weighting it by the time since the last sample would favour whatever
 * code delays signals. So a timer sample is worth the ticks that the kernel counted, which is
 * unbiased, and the thread's exact clock only keeps the total from drifting.
 *
 * A thread that competes for its CPU is the exception. Some system calls make the scheduler look at
 * it between ticks, so such code loses the CPU just before a tick, time after time. Between two
 * punctual signals, with no sleep between them, the exact clock gives the weight. What
 * exceeds a tick was spent in such code: that of the sample before, if it too had lost the CPU
 * between ticks, and else that of this one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A thread's CPU clocks and the monotonic clock, in nanoseconds. */
struct cpu_clocks {
    uint64_t exact;
    uint64_t ticked;      /* user and system time, counted in ticks */
    uint64_t ticked_user; /* the user part of that */
    uint64_t wall;
};

/* What a tick found the thread doing, if that was in the kernel. */
enum kernel_stay {
    STAY_MAY_BE_LONG,
    STAY_BRIEF,           /* too short to explain a debt */
    STAY_FOR_PERF_SIGNAL, /* its delivery, which that signal's sample has covered already */
};

struct cpu_account {
    uint64_t step_ns;   /* the time between timer samples */
    uint64_t charged;   /* how much of the exact clock samples have covered */
    uint64_t silent_ns; /* user time since the last perf signal */
    uint64_t beat_ns;   /* when a tick last landed in user code, by the monotonic clock */
    struct cpu_clocks last;
    unsigned long_stays; /* how far late ticks in the kernel outnumber the punctual ones */
    /* The caller sets it from what it knows, and account_timer() may find that it was brief. */
    enum kernel_stay stay;
    bool has_only_run; /* the caller sets it: the thread has not slept since the last signal */
    bool lost_cpu;     /* the caller sets it too: since then, it was preempted between ticks */
    bool had_lost_cpu; /* the same, for the signal before */
    bool was_punctual; /* there has been a signal, and no system call can have delayed it */
    bool ahead;        /* perf samples have outrun the exact clock */
};

enum timer_role {
    TIMER_ALONE,
    TIMER_HANDING_OVER, /* the perf clock starts now */
    TIMER_BESIDE_PERF,  /* the perf clock covers user time, and the timer system time */
};

struct timer_charge {
    uint64_t weight_ns;  /* 0: take no sample */
    uint64_t earlier_ns; /* the part of that which belongs to the sample before */
    bool in_kernel;
    bool perf_stalled;
};

void account_init(struct cpu_account *account, struct cpu_clocks now, uint64_t step_ns);
struct timer_charge account_timer(struct cpu_account *account, struct cpu_clocks now,
                                  enum timer_role role);

/* A loop can fall into step with the tick, so that none lands in its system calls. Returns the
 * system time that has piled up so, as charged; or 0 while a tick may still come for it. */
uint64_t account_overdue(struct cpu_account *account);

/* Returns the weight of a perf sample: one period, or 0. */
uint64_t account_perf(struct cpu_account *account, uint64_t period_ns);
