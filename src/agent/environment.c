#include "agent/environment.h"

#include "agent/agent.h"
#include "agent/libc.h"
#include "agent/modules.h"
#include "base/builder.h"
#include "base/sys.h"
#include "base/variables.h"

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

void environment_replace(char **environment, char *assignment)
{
    long position = position_of(environment, assignment);
    if (position >= 0)
        environment[position] = assignment;
}

static void environment_add(char *assignment)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **larger = sys_map_private((count + 2) * sizeof *larger);
    if (!larger)
        return;
    for (size_t i = 0; i < count; i++)
        larger[i] = environ[i];
    larger[count] = assignment;
    environ = larger;
}

/* The launcher names the CUDA probe to the driver. Without a launcher, the agent does. */
static void offer_cuda_probe(void)
{
    static char assignment[sizeof VARIABLE_CUDA_INJECTION + PATH_MAX];
    const char *wanted = environment_get(environ, VARIABLE_CUDA);
    const struct module *self = modules_find((uintptr_t)offer_cuda_probe);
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
        environment_add(assignment);
}

/* The first moment at which `environ` is set and can be replaced. */
EXPORTED int __libc_start_main(void *main, long count, void *arguments, void *init, void *fini,
                               void *loader_fini, void *stack_end)
{
    if (agent.started)
        offer_cuda_probe();
    return NEXT(__libc_start_main)(main, count, arguments, init, fini, loader_fini, stack_end);
}

/* Lets an AddressSanitizer build start when ASAN_OPTIONS does not say so. */
EXPORTED const char *__asan_default_options(void)
{
    return ASAN_ALLOW_PRELOAD;
}
