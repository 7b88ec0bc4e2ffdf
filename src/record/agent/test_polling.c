#include "record/agent/test_polling.h"

#include "base/sys.h"
#include "record/agent/agent.h"
#include "record/agent/order.h"

#include <errno.h>

#define MAX_NAME 512

bool test_polling_is_promising;

static struct watch {
    enum {
        UNTRIED,
        ABSENT,
        PRESENT,
    } state;
    uintptr_t running;
    struct test_ticket ticket; /* its ID is 0 if the test has no name */
} watches[TEST_FRAMEWORKS];

static const struct test_framework *test_frameworks[TEST_FRAMEWORKS];
static bool is_locked;
static bool is_searching;
static __thread bool is_polling;

static __attribute__((noinline)) struct test_ticket begin(const struct test_framework *framework,
                                                          uintptr_t test)
{
    char texts[3][MAX_NAME];
    struct test_names names = {builder_over(texts[0], MAX_NAME), builder_over(texts[1], MAX_NAME),
                               builder_over(texts[2], MAX_NAME)};
    return framework->name(test, &names) ? order_test_begin(texts[0], texts[1], texts[2])
                                         : (struct test_ticket){0};
}

static void follow(const struct test_framework *framework, struct watch *watch)
{
    if (watch->state == UNTRIED) {
        __atomic_store_n(&is_searching, true, __ATOMIC_RELAXED);
        watch->state = !framework->find || framework->find() ? PRESENT : ABSENT;
        __atomic_store_n(&is_searching, false, __ATOMIC_RELAXED);
        test_polling_is_promising |=
            watch->state == PRESENT && framework->find && framework->only_reads;
    }
    if (watch->state == ABSENT)
        return;
    uintptr_t now = framework->running(watch->running);
    if (now != watch->running) {
        if (watch->ticket.id)
            order_test_end(watch->ticket);
        watch->running = now;
        watch->ticket = now ? begin(framework, now) : (struct test_ticket){0};
    }
    if (watch->ticket.id && framework->is_skipped)
        watch->ticket.was_skipped |= framework->is_skipped();
}

/* Never waits for a thread in `find`, which takes the loader's lock: this thread may hold that. */
static bool lock(bool may_wait)
{
    while (__atomic_exchange_n(&is_locked, true, __ATOMIC_ACQUIRE)) {
        if (!may_wait || __atomic_load_n(&is_searching, __ATOMIC_RELAXED))
            return false;
        syscall(SYS_sched_yield);
    }
    return true;
}

void test_polling_poll(bool is_in_allocator)
{
    if (!test_frameworks[0] || is_polling || !lock(!is_in_allocator))
        return;
    int saved_errno = errno;
    is_polling = true;
    for (size_t i = 0; i < TEST_FRAMEWORKS; i++)
        if (!is_in_allocator || test_frameworks[i]->only_reads)
            follow(test_frameworks[i], &watches[i]);
    is_polling = false;
    __atomic_store_n(&is_locked, false, __ATOMIC_RELEASE);
    errno = saved_errno;
}

static void look_around(void)
{
    test_polling_poll(false);
}

/* Forgets the running test, so that the next poll records its beginning in the child's journal. */
static void forked(void)
{
    is_locked = is_searching = false;
    for (size_t i = 0; i < TEST_FRAMEWORKS; i++)
        watches[i] = (struct watch){watches[i].state};
}

void test_polling_start(const struct test_framework *const frameworks[TEST_FRAMEWORKS])
{
    static const struct agent_probe probe = {.forked = forked, .look_around = look_around};
    for (size_t i = 0; i < TEST_FRAMEWORKS; i++)
        test_frameworks[i] = frameworks[i];
    agent_add_probe(&probe);
}
