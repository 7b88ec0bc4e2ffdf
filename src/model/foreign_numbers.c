#include "model/foreign_numbers.h"

#include "base/macros.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>

int host_signal(const struct journal_header *origin, int number)
{
    static const int of_mips[] = {
        0,       SIGHUP,  SIGINT,  SIGQUIT, SIGILL,    SIGTRAP, SIGABRT, 0,
        SIGFPE,  SIGKILL, SIGBUS,  SIGSEGV, SIGSYS,    SIGPIPE, SIGALRM, SIGTERM,
        SIGUSR1, SIGUSR2, SIGCHLD, SIGPWR,  SIGWINCH,  SIGURG,  SIGIO,   SIGSTOP,
        SIGTSTP, SIGCONT, SIGTTIN, SIGTTOU, SIGVTALRM, SIGPROF, SIGXCPU, SIGXFSZ,
    };
    if (origin->machine != EM_MIPS)
        return number;
    return (size_t)number < COUNT_OF(of_mips) ? of_mips[number] : 0;
}

int host_errno(const struct journal_header *origin, uint64_t number)
{
    /* The numbers agree up to ERANGE. Above it, only file, timer and perf errors are mapped. */
    static const struct {
        uint64_t mips;
        int host;
    } errors[] = {
        {46, ENOLCK},      {78, ENAMETOOLONG}, {79, EOVERFLOW}, {89, ENOSYS},     {90, ELOOP},
        {122, EOPNOTSUPP}, {145, ETIMEDOUT},   {151, ESTALE},   {158, ECANCELED}, {1133, EDQUOT},
    };
    if (origin->machine != EM_MIPS || number <= ERANGE)
        return (int)(number & INT16_MAX);
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].mips == number)
            return errors[i].host;
    return EIO;
}
