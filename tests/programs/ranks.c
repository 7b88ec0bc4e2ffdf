/* An MPI job in which rank 2 has three times the work. Usage: ranks [kill|crash|vanish|leave RANK]
 */
#include "spin.h"

#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SLOW_RANK 2

static NOINLINE void relax(int rank)
{
    SPIN(rank == SLOW_RANK ? 0.3 : 0.1);
}

int main(int count, char **arguments)
{
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    relax(rank);
    MPI_Barrier(MPI_COMM_WORLD);
    if (count > 2 && rank == strtol(arguments[2], NULL, 10)) {
        if (strcmp(arguments[1], "leave") == 0)
            return 0;
        if (strcmp(arguments[1], "vanish") == 0)
            kill(getppid(), SIGKILL);
        raise(strcmp(arguments[1], "crash") == 0 ? SIGSEGV : SIGKILL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
