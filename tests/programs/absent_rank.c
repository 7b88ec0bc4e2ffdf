/* Rank 1 never comes to the barrier. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((noinline)) static void dawdle(void)
{
    puts("ready");
    fflush(stdout);
    for (;;)
        sleep(100);
}

int main(int count, char **arguments)
{
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1)
        dawdle();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
