#include "symbols/debuginfod.h"

#include "base/message.h"
#include "base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int find_function(void *client, const unsigned char *build_id, int size, char **path);

static struct {
    bool tried;
    void *client;
    find_function *find[DEBUGINFOD_EXECUTABLE + 1];
} library;

bool debuginfod_is_configured(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    return urls && urls[strspn(urls, " ")];
}

bool debuginfod_is_usable(void)
{
    if (library.tried || !debuginfod_is_configured())
        return library.client != NULL;
    library.tried = true;
    void *handle = dlopen(DEBUGINFOD_LIBRARY, RTLD_LAZY);
    if (!handle)
        return false;
    void *(*begin)(void) = dlsym(handle, "debuginfod_begin");
    library.find[DEBUGINFOD_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo");
    library.find[DEBUGINFOD_EXECUTABLE] = dlsym(handle, "debuginfod_find_executable");
    if (begin && library.find[DEBUGINFOD_DEBUG_FILE] && library.find[DEBUGINFOD_EXECUTABLE])
        library.client = begin();
    return library.client != NULL;
}

char *debuginfod_fetch(enum debuginfod_item item, const void *build_id, size_t size,
                       const char *name)
{
    if (!size || !debuginfod_is_usable())
        return NULL;
    progress_now("asking debuginfod for %s", text_basename(name));
    char *path = NULL;
    int result = library.find[item](library.client, build_id, (int)size, &path);
    if (result >= 0) {
        close(result);
        return path;
    }
    /* A server that does not answer would cost its time-out again for every module. */
    if (result == -ETIME || result == -ETIMEDOUT || result == -EHOSTUNREACH ||
        result == -ECONNREFUSED) {
        message("debuginfod does not answer (%s); going on without it", strerror(-result));
        library.client = NULL;
    }
    return NULL;
}
