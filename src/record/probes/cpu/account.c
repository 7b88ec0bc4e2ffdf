#include "record/probes/cpu/account.h"

#include "base/macros.h"

/* How far samples may fall behind the exact clock, or run ahead of it, in steps. */
#define MOST_DRIFT 2
/* After this many steps of user time without a signal, the perf clock has stopped. */
#define MOST_SILENCE 16
/* By chance, this many steps of system time go without a tick once in thousands of times. */
#define MOST_OWED 8
/* A punctual signal comes within this fraction of a step of its tick. */
#define PUNCTUAL 16
#define MOST_LONG_STAYS 64

void account_init(struct cpu_account *account, struct cpu_clocks now, uint64_t step_ns)
{
    *account = (struct cpu_account){.step_ns = step_ns, .charged = now.exact, .last = now};
}

/* A tick's signal waits for the call to end. So in a thread whose signals mostly come late, a
 * punctual one is from some short call beside the long ones. */
static void judge_stay(struct cpu_account *account, uint64_t wall_ns, uint64_t system_ns)
{
    uint64_t margin = account->step_ns / PUNCTUAL;
    uint64_t phase = (wall_ns - account->beat_ns + margin) % account->step_ns;
    if (phase > 2 * margin || system_ns > account->step_ns + margin) {
        account->long_stays += account->long_stays < MOST_LONG_STAYS;
    } else if (account->long_stays) {
        account->long_stays--;
        account->stay = STAY_BRIEF;
    }
}

/* Long calls that are in step with the perf clock silence it too. The debt is then theirs, and is
 * left for account_overdue(). */
static int64_t weigh_silence(struct cpu_account *account, int64_t owed)
{
    account->silent_ns = 0;
    if (!account->long_stays)
        return owed;
    account->long_stays--;
    return 0;
}

struct timer_charge account_timer(struct cpu_account *account, struct cpu_clocks now,
                                  enum timer_role role)
{
    int64_t step = (int64_t)account->step_ns;
    int64_t owed = (int64_t)(now.exact - account->charged);
    int64_t ticked = (int64_t)(now.ticked - account->last.ticked);
    int64_t user = (int64_t)(now.ticked_user - account->last.ticked_user);
    if (account->stay == STAY_FOR_PERF_SIGNAL)
        user = GREATER(user, LESSER(ticked, step));
    int64_t system = ticked - user;
    int64_t elapsed = (int64_t)(now.exact - account->last.exact);
    bool is_exact = account->has_only_run && !system && account->was_punctual;
    account->was_punctual = !system;
    account->last = now;

    struct timer_charge charge = {.in_kernel = system > 0 && system >= user};
    if (!system)
        account->beat_ns = now.wall;
    else if (role == TIMER_BESIDE_PERF && charge.in_kernel && account->beat_ns &&
             account->stay == STAY_MAY_BE_LONG)
        judge_stay(account, now.wall, (uint64_t)system);

    int64_t weight = owed;
    if (role == TIMER_BESIDE_PERF && !charge.in_kernel) {
        account->silent_ns += (uint64_t)GREATER(user, 0);
        charge.perf_stalled = account->silent_ns > MOST_SILENCE * account->step_ns;
        weight = charge.perf_stalled ? weigh_silence(account, owed) : 0;
    } else if (role != TIMER_HANDING_OVER && now.ticked) {
        weight = role != TIMER_ALONE ? system : is_exact ? elapsed : ticked;
        if (account->stay == STAY_MAY_BE_LONG)
            weight = GREATER(weight, owed - MOST_DRIFT * step);
        weight = LESSER(weight, owed + MOST_DRIFT * step);
    }
    charge.weight_ns = (uint64_t)GREATER(weight, 0);
    if (is_exact && role == TIMER_ALONE && account->lost_cpu && account->had_lost_cpu)
        charge.earlier_ns = (uint64_t)GREATER(LESSER(weight, elapsed) - step, 0);
    account->had_lost_cpu = account->lost_cpu && charge.weight_ns;
    account->charged += charge.weight_ns;
    /* The perf clock also counts time that a hypervisor gave to others. */
    account->ahead = (int64_t)(account->charged - now.exact) > (MOST_DRIFT + 1) * step;
    return charge;
}

uint64_t account_overdue(struct cpu_account *account)
{
    int64_t owed = (int64_t)(account->last.exact - account->charged);
    if (owed <= MOST_OWED * (int64_t)account->step_ns || account->silent_ns > 2 * account->step_ns)
        return 0;
    account->charged = account->last.exact;
    return (uint64_t)owed;
}

uint64_t account_perf(struct cpu_account *account, uint64_t period_ns)
{
    account->silent_ns = 0;
    if (account->ahead)
        return 0;
    account->charged += period_ns;
    return period_ns;
}
