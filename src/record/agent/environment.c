#include "record/agent/environment.h"

#include "base/builder.h"
#include "base/sys.h"
#include "base/variables.h"
#include "record/agent/libc.h"
#include "record/agent/own_memory.h"
#include "record/agent/runtimes.h"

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

/* Programs that set their process title assume that the last entry points to the end of the
 * kernel's string area. So the agent's entries go first. */
void environment_replace(char **environment, char *assignment)
{
    long position = position_of(environment, assignment);
    if (position < 0)
        return;
    for (; position > 0; position--)
        environment[position] = environment[position - 1];
    environment[0] = assignment;
}

/* Also copies the auxiliary vector, since some programs look for it after the end of `environ`. */
static void environment_add(char *assignment, char *const *initial)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    size_t words = count + 1;
    static bool has_vector;
    has_vector |= environ == initial;
    for (bool more = environ && has_vector; more; words += 2)
        more = (uintptr_t)environ[words] != AT_NULL;
    char **larger = own_memory_map((words + 1) * sizeof *larger);
    if (!larger)
        return;
    larger[0] = assignment;
    for (size_t i = 0; environ && i < words; i++)
        larger[i + 1] = environ[i];
    environ = larger;
}

void environment_set(char *assignment, char *const *initial)
{
    if (position_of(environ, assignment) < 0)
        environment_add(assignment, initial);
    else
        environment_replace(environ, assignment);
}

bool environment_allows(char *const *environment, const char *name)
{
    const char *value = environment_get(environment, name);
    return VARIABLE_ALLOWS(value);
}

/* If another tool has set the variable, its value is kept. */
void environment_offer_probe(struct builder assignment, const char *name, const char *library,
                             char *const *initial)
{
    builder_add(&assignment, name);
    builder_add_char(&assignment, '=');
    if (!environment_get(environ, VARIABLE_LAUNCHER) && position_of(environ, name) < 0 &&
        runtimes_locate_probe(&assignment, library))
        environment_add(assignment.text, initial);
}

/* Lets an AddressSanitizer build start behind the agent, even if ASAN_OPTIONS is not set for it. */
EXPORTED const char *__asan_default_options(void)
{
    return ASAN_ALLOW_PRELOAD;
}
