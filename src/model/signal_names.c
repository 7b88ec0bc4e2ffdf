#include "model/signal_names.h"

#include "base/macros.h"

#include <signal.h>
#include <stddef.h>

#define NAMED(signal) [signal] = #signal

const char *signal_name(int number)
{
    static const char *const names[] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT),   NAMED(SIGILL),  NAMED(SIGTRAP),
        NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),    NAMED(SIGKILL), NAMED(SIGUSR1),
        NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE),   NAMED(SIGALRM), NAMED(SIGTERM),
        NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGVTALRM), NAMED(SIGPROF), NAMED(SIGIO),
        NAMED(SIGPWR),  NAMED(SIGSYS),
    };
    return number > 0 && (size_t)number < COUNT_OF(names) ? names[number] : NULL;
}

const char *signal_cause(int number, int code)
{
    static const struct {
        int number;
        int code;
        const char *text;
    } causes[] = {
        {SIGSEGV, SEGV_MAPERR, "nothing is mapped"},
        {SIGSEGV, SEGV_ACCERR, "access not permitted"},
        {SIGSEGV, SI_KERNEL, "invalid pointer or misaligned access"},
        {SIGBUS, BUS_ADRALN, "misaligned access"},
        {SIGBUS, BUS_ADRERR, "no file data behind the mapping"},
        {SIGFPE, FPE_INTDIV, "integer division by zero or overflow"},
        {SIGFPE, FPE_FLTDIV, "floating-point division by zero"},
        {SIGFPE, FPE_FLTOVF, "floating-point overflow"},
        {SIGFPE, FPE_FLTINV, "invalid floating-point operation"},
        {SIGILL, ILL_ILLOPC, "illegal instruction"},
        {SIGILL, ILL_ILLOPN, "illegal instruction"},
    };
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (causes[i].number == number && causes[i].code == code)
            return causes[i].text;
    return NULL;
}

bool signal_is_crash(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}
