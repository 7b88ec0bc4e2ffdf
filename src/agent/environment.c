#include "agent/environment.h"

#include "agent/libc.h"
#include "agent/modules.h"
#include "base/builder.h"
#include "base/sys.h"
#include "base/variables.h"

#include <limits.h>
#include <string.h>

/* `name` ends at its NUL or its '='. Returns the variable's position, or -1. */
static long position_of(char *const *environment, const char *name)
{
    for (long position = 0; environment && environment[position]; position++) {
        const char *entry = environment[position];
        size_t i = 0;
        while (name[i] && name[i] != '=' && entry[i] == name[i])
            i++;
        if (entry[i] == '=' && (!name[i] || name[i] == '='))
            return position;
    }
    return -1;
}

const char *environment_get(char *const *environment, const char *name)
{
    long position = position_of(environment, name);
    return position < 0 ? NULL : environment[position] + strlen(name) + 1;
}

/* Programs that set their title take the last string for the end of the kernel's area. So the
 * agent's strings go in front. */
void environment_replace(char **environment, char *assignment)
{
    long position = position_of(environment, assignment);
    if (position < 0)
        return;
    for (; position > 0; position--)
        environment[position] = environment[position - 1];
    environment[0] = assignment;
}

/* Some programs look for the auxiliary vector behind the initial environment. */
static void environment_add(char *assignment, char *const *initial)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    size_t words = count + 1;
    for (bool more = environ && environ == initial; more; words += 2)
        more = (uintptr_t)environ[words] != AT_NULL;
    char **larger = sys_map_private((words + 1) * sizeof *larger);
    if (!larger)
        return;
    larger[0] = assignment;
    for (size_t i = 0; environ && i < words; i++)
        larger[i + 1] = environ[i];
    environ = larger;
}

void environment_offer_cuda_probe(char *const *initial)
{
    static char assignment[sizeof VARIABLE_CUDA_INJECTION + PATH_MAX];
    const char *wanted = environment_get(environ, VARIABLE_CUDA);
    const struct module *self = modules_find((uintptr_t)environment_offer_cuda_probe);
    if (!self || (wanted && *wanted == '0') || environment_get(environ, VARIABLE_LAUNCHER) ||
        environment_get(environ, VARIABLE_CUDA_INJECTION))
        return;
    struct builder text = builder_over(assignment, sizeof assignment);
    builder_add(&text, VARIABLE_CUDA_INJECTION "=");
    for (const char *c = self->path; c < self->name; c++)
        builder_add_char(&text, *c);
    builder_add(&text, CUDA_PROBE_LIBRARY);
    struct stat status;
    if (sys_stat(assignment + sizeof VARIABLE_CUDA_INJECTION, &status))
        environment_add(assignment, initial);
}

/* Lets an AddressSanitizer build start when ASAN_OPTIONS does not say so. */
EXPORTED const char *__asan_default_options(void)
{
    return ASAN_ALLOW_PRELOAD;
}
