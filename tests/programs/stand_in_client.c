/* stand_in_client KERNEL SIGNAL: launches a kernel 100 times, and once more in vain; waits a
 * moment; and raises the signal, if it is not 0. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

void stand_in_launch(const char *kernel, int status);

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    for (int i = 0; i <= 100; i++)
        stand_in_launch(arguments[1], i == 100); /* the launch */
    usleep(300000);
    return raise((int)strtol(arguments[2], NULL, 10));
}
