#include "record/launch/installation.h"

#include "base/alloc.h"
#include "base/text.h"

#include <sys/auxv.h>

char *installation_command(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    return path ? path : realpath((const char *)getauxval(AT_EXECFN), NULL);
}

char *installation_library(const char *name, struct error *error)
{
    /* Where libraries are in an installed tree, and in the build directory. */
    static const char *const places[] = {"../lib/stackfall/", ""};
    AUTO_FREE char *command = installation_command();
    const char *self = command ? command : "";
    int size = (int)(text_basename(self) - self);
    for (size_t i = 0; command && i < COUNT_OF(places); i++) {
        AUTO_FREE char *candidate = alloc_printf("%.*s%s%s", size, self, places[i], name);
        char *path = realpath(candidate, NULL);
        if (path)
            return path;
    }
    error_set(error, "%.*s%s%s is missing", size, self, places[0], name);
    error->advice = "Install again with `./dev install PREFIX`, and keep bin and lib together.";
    return NULL;
}
