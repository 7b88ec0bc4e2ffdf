/* Prints each signal that it gets, with its value, until SIGPWR. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    sigset_t all;
    sigfillset(&all);
    if (count == 1 || strcmp(arguments[1], "handles") != 0) {
        sigdelset(&all, SIGTSTP);
        sigdelset(&all, SIGCONT);
    }
    sigprocmask(SIG_BLOCK, &all, NULL);
    setvbuf(stdout, NULL, _IONBF, 0);
    if (count > 1 && strcmp(arguments[1], "leaves") == 0)
        setpgid(0, 0);
    printf("ready %d\n", getpid());
    for (siginfo_t info = {0}; info.si_signo != SIGPWR;)
        if (sigwaitinfo(&all, &info) > 0)
            printf("%d:%d\n", info.si_signo, info.si_code == SI_QUEUE ? info.si_int : 0);
    return 0;
}
