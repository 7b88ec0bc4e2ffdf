/* Uses all of stackfall.h, as C and as C++. */
#include "spin.h"

#include <pthread.h>
#include <stackfall.h>
#include <stdlib.h>
#include <string.h>

static void *volatile kept;

static NOINLINE void *leak(void *size)
{
    kept = malloc((size_t)size);
    return NULL;
}

static NOINLINE void unwatched(void)
{
    SPIN(0.2);
}

static NOINLINE void watched(void)
{
    SPIN(0.1);
}

int main(void)
{
    char name[] = "load";
    pthread_t helper;
    errno = EDOM;
    stackfall_range_end();
    stackfall_range_begin(name);
    memset(name, 'x', sizeof name - 1);
    if (errno != EDOM)
        return 1;
    leak((void *)100);
    for (int i = 0; i < 3; i++) {
#ifdef __cplusplus
        stackfall::range range("parse");
        leak((void *)200);
#else
        stackfall_range_begin("parse");
        leak((void *)200);
        stackfall_range_end();
#endif
    }
    pthread_create(&helper, NULL, leak, (void *)300);
    pthread_join(helper, NULL);
    stackfall_range_end();
    stackfall_mark("loaded"); /* the mark */
    leak((void *)400);

    leak((void *)500);
    stackfall_pause();
    free(kept);
    leak((void *)700);
    unwatched();
    stackfall_resume();
    watched();
    return 0;
}
