/* Loads, runs and unloads each library in turn, and prints where it was. With "-unseen" first, it
 * unloads past any wrapper, as the C library itself does. With "-churn", a thread for each does so
 * over and over. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *churn(void *path)
{
    for (int i = 0; i < 4000; i++) {
        void *library = dlopen(path, RTLD_NOW);
        if (!library)
            return path;
        ((void (*)(void))dlsym(library, "brief"))();
        dlclose(library);
    }
    return NULL;
}

static int churn_at_once(int count, char **paths)
{
    pthread_t threads[count];
    int failures = 0;
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, churn, paths[i]);
    for (int i = 0; i < count; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        failures += failed != NULL;
    }
    return failures;
}

int main(int count, char **arguments)
{
    if (count > 2 && strcmp(arguments[1], "-churn") == 0)
        return churn_at_once(count - 2, arguments + 2);
    int unseen = count > 1 && strcmp(arguments[1], "-unseen") == 0;
    int (*unload)(void *) =
        unseen ? dlsym(dlopen("libc.so.6", RTLD_NOW), "dlclose") : (void *)dlclose;
    char home[4096];
    for (int i = 1 + unseen; i < count; i++) {
        void *library = dlopen(arguments[i], RTLD_NOW);
        if (!library || !getcwd(home, sizeof home) || chdir("/") != 0) {
            puts(dlerror());
            return 1;
        }
        void (*entry)(void) = dlsym(library, "entry");
        entry();
        printf("%p\n", (void *)entry);
        if (unload(library) != 0 || chdir(home) != 0)
            return 1;
    }
    return 0;
}
