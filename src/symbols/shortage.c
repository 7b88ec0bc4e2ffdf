#include "symbols/shortage.h"

#include "base/alloc.h"

#include <errno.h>
#include <signal.h>

static const int crashes[] = {SIGSEGV, SIGABRT};
static struct sigaction before[COUNT_OF(crashes)];
static volatile sig_atomic_t is_watching;
static bool has_come;

/* For any other crash, restores the previous handler, which runs when the crash repeats. */
static void on_crash(int number)
{
    if (is_watching && errno == ENOMEM)
        alloc_fail();
    sigaction(number, &before[number == crashes[1]], NULL);
}

void shortage_watch(void)
{
    static bool has_handlers;
    for (size_t i = 0; !has_handlers && i < COUNT_OF(crashes); i++)
        sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash}, &before[i]);
    has_handlers = true;
    errno = 0;
    has_come = false;
    is_watching = true;
}

void shortage_look(void)
{
    has_come |= errno == ENOMEM;
}

bool shortage_came(void)
{
    is_watching = false;
    shortage_look();
    return has_come;
}
