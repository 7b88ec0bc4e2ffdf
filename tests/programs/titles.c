/* A server with two workers that write their title over their arguments, and a helper that renames
 * its thread. The first argument must be long enough to hold the title. */
#include "spin.h"

#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

NOINLINE void serve(void)
{
    SPIN(0.2);
}

int main(int count, char **arguments)
{
    for (int child = 0; count && child < 3; child++) {
        if (fork() != 0)
            continue;
        if (child == 2)
            prctl(PR_SET_NAME, "janitor");
        else
            snprintf(arguments[0], strlen(arguments[0]) + 1, "shop: worker token=hunter2");
        serve();
        return 0;
    }
    while (wait(NULL) > 0)
        continue;
    *strrchr(arguments[0], '/') = '\0';
    return 0;
}
