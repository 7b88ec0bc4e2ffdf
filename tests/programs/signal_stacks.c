/* Says where its signal handlers run. Each mode prints the same with any faithful profiler. */
#include "modes.h"
#include "spin.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_SIZE 65536
#define AUTODISARM (1U << 31)

static char *stack;
static sigjmp_buf way_out;

static NOINLINE void busy(void)
{
    SPIN(0.1);
}

static void use_stack(void *memory, unsigned flags)
{
    stack = memory;
    printf("install: %d\n",
           sigaltstack(&(stack_t){memory, .ss_size = STACK_SIZE, .ss_flags = (int)flags}, NULL));
}

static void handle(int number, void (*handler)(int))
{
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
}

static NOINLINE void say_where(int number)
{
    stack_t now;
    sigaltstack(NULL, &now);
    printf("%d on it: %d, reported: %d %x\n", number,
           (uintptr_t)&now - (uintptr_t)stack < STACK_SIZE, now.ss_sp == stack,
           (unsigned)now.ss_flags);
}

static void reuse_stack_as_data(void)
{
    free(stack);
    volatile char *data = malloc(STACK_SIZE);
    for (size_t i = 0; i < STACK_SIZE; i++)
        data[i] = 7;
    busy();
    size_t changed = 0;
    for (size_t i = 0; i < STACK_SIZE; i++)
        changed += data[i] != 7;
    printf("%zu bytes changed\n", changed);
}

static void frees_its_stack(void)
{
    use_stack(malloc(STACK_SIZE), 0);
    reuse_stack_as_data();
}

static void frees_a_raw_stack(void)
{
    stack = malloc(STACK_SIZE);
    syscall(SYS_sigaltstack, &(stack_t){stack, .ss_size = STACK_SIZE}, NULL);
    reuse_stack_as_data();
}

static void take_much_stack(int number)
{
    char room[2 << 20];
    memset(room, number, sizeof room);
    busy();
    __asm__ volatile("" : : "r"(room) : "memory");
    say_where(number);
}

static void has_a_large_handler(void)
{
    handle(SIGUSR1, take_much_stack);
    raise(SIGUSR1);
}

static void nest(int number)
{
    say_where(number);
    busy();
    raise(SIGUSR2);
    int result = sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    printf("disable: %d %d\n", result, result ? errno : 0);
}

static void nests_handlers(void)
{
    use_stack(malloc(STACK_SIZE), 0);
    handle(SIGUSR1, nest);
    handle(SIGUSR2, say_where);
    raise(SIGUSR1);
    say_where(0);
    int result = sigaltstack(&(stack_t){stack, .ss_size = 10}, NULL);
    printf("too small: %d %d\n", result, errno);
    say_where(0);
}

static void work_and_say_where(int number)
{
    busy();
    say_where(number);
}

/* The kernel stacks their frames before any handler has begun. */
static void takes_signals_together(void)
{
    sigset_t both;
    sigemptyset(&both);
    sigaddset(&both, SIGUSR1);
    sigaddset(&both, SIGUSR2);
    handle(SIGUSR1, take_much_stack);
    handle(SIGUSR2, take_much_stack);
    for (int round = 0; round < 2; round++) {
        sigprocmask(SIG_BLOCK, &both, NULL);
        raise(SIGUSR1);
        raise(SIGUSR2);
        sigprocmask(SIG_UNBLOCK, &both, NULL);
        use_stack(malloc(STACK_SIZE), 0);
        handle(SIGUSR1, work_and_say_where);
        handle(SIGUSR2, work_and_say_where);
    }
}

static volatile int arrivals;
static volatile int strays;

static void count_strays(int number)
{
    strays += (uintptr_t)stack - (uintptr_t)&number > 1 << 20;
    arrivals++;
}

static void raise_often(int number, long period_ns)
{
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = number}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, period_ns}, {0, period_ns}}, NULL);
}

/* One signal comes while another is on its way to its handler. */
static void interrupts_a_delivery(void)
{
    stack = __builtin_frame_address(0);
    handle(SIGUSR1, count_strays);
    signal(SIGUSR2, count_strays);
    raise_often(SIGUSR1, 100003);
    raise_often(SIGUSR2, 170011);
    while (arrivals < 10000)
        busy();
    printf("%d strays\n", strays);
}

static void say_mask(int number)
{
    sigset_t mask;
    struct sigaction action;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigaction(number, NULL, &action);
    for (int other = 1; other < 32; other++)
        printf("%d%d ", sigismember(&mask, other), sigismember(&action.sa_mask, other));
}

static void keeps_its_masks(void)
{
    static const unsigned flags[] = {0, SA_NODEFER, SA_RESETHAND};
    struct sigaction action = {.sa_handler = say_mask};
    sigaddset(&action.sa_mask, SIGHUP);
    sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
    sigemptyset(&action.sa_mask);
    sigaddset(&action.sa_mask, SIGINT);
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        action.sa_flags = (int)(SA_ONSTACK | flags[i]);
        sigaction(SIGUSR1, &action, NULL);
        raise(SIGUSR1);
    }
    busy();
}

static void jump_out(int number)
{
    say_where(number);
    siglongjmp(way_out, 1);
}

static NOINLINE void jump_from_below(void)
{
    if (!sigsetjmp(way_out, 1))
        raise(SIGUSR1);
    busy();
}

/* With _FORTIFY_SOURCE, the C library checks a jump to a lower address. */
static void jumps_down_from_its_stack(void)
{
    char above[STACK_SIZE];
    use_stack(above, 0);
    handle(SIGUSR1, jump_out);
    jump_from_below();
    say_where(0);
}

static ucontext_t in_handler;
static ucontext_t elsewhere;

static void switch_away(int number)
{
    volatile char mark[256];
    for (size_t i = 0; i < sizeof mark; i++)
        mark[i] = (char)i;
    say_where(number);
    swapcontext(&in_handler, &elsewhere);
    printf("kept: %d\n", mark[200] == (char)200);
}

static void work_elsewhere(void)
{
    busy();
    raise(SIGUSR2);
    setcontext(&in_handler);
}

static void switches_out_of_a_handler(void)
{
    getcontext(&elsewhere);
    elsewhere.uc_stack = (stack_t){malloc(STACK_SIZE), .ss_size = STACK_SIZE};
    makecontext(&elsewhere, work_elsewhere, 0);
    use_stack(malloc(STACK_SIZE), AUTODISARM);
    handle(SIGUSR1, switch_away);
    handle(SIGUSR2, say_where);
    raise(SIGUSR1);
    say_where(0);
}

static void repair(int number, siginfo_t *info, void *context)
{
    (void)context;
    volatile double other = 1.0 / number;
    mprotect(info->si_addr, 1, other > 0 ? PROT_READ | PROT_WRITE : PROT_NONE);
}

static void keeps_its_registers(void)
{
    use_stack(malloc(STACK_SIZE), 0);
    sigaction(SIGSEGV,
              &(struct sigaction){.sa_sigaction = repair, .sa_flags = SA_ONSTACK | SA_SIGINFO},
              NULL);
    volatile int *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    double sum = 0;
    for (int i = 1; i < 2000; i++) {
        mprotect((void *)page, 1, PROT_NONE);
        double term = 1.0 / i;
        *page = i;
        sum += term;
    }
    busy();
    printf("%.12f\n", sum);
}

int main(int count, char **arguments)
{
    (void)count;
    return run_mode((struct mode[]){MODE(frees_its_stack),
                                    MODE(frees_a_raw_stack),
                                    MODE(interrupts_a_delivery),
                                    MODE(keeps_its_masks),
                                    MODE(has_a_large_handler),
                                    MODE(nests_handlers),
                                    MODE(takes_signals_together),
                                    MODE(jumps_down_from_its_stack),
                                    MODE(switches_out_of_a_handler),
                                    MODE(keeps_its_registers),
                                    {0}},
                    arguments);
}
