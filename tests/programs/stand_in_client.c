/* stand_in_client KERNEL SIGNAL: launches a kernel 100 times, and once more in vain; makes queries
 * if QUERIES is set; waits a moment; and raises the signal, if it is not 0. RIVAL, "linked" or
 * "dlsym", has it subscribe itself before launch number RIVAL_AT. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void stand_in_launch(const char *kernel, int status);
void stand_in_query(int status);

int cuptiSubscribe(void *subscriber, void *callback, void *data);

static void subscribe(const char *way)
{
    void *subscriber;
    __typeof__(cuptiSubscribe) *function = cuptiSubscribe;
    if (*way == 'd')
        function = dlsym(dlopen("libcupti.so.13", RTLD_NOW), "cuptiSubscribe");
    printf("subscribed: %d\n", function(&subscriber, NULL, NULL));
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    const char *rival = getenv("RIVAL");
    const char *rival_at = getenv("RIVAL_AT");
    for (int i = 0; i <= 100; i++) {
        if (rival && rival_at && i == strtol(rival_at, NULL, 10))
            subscribe(rival);
        stand_in_launch(arguments[1], i == 100); /* the launch */
    }
    for (int i = 0; getenv("QUERIES") && i < 50; i++)
        stand_in_query(0); /* the queries */
    if (getenv("QUERIES"))
        stand_in_query(1); /* the failed query */
    usleep(300000);
    return raise((int)strtol(arguments[2], NULL, 10));
}
