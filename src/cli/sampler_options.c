#include "cli/sampler_options.h"

#include "base/text.h"

#include <limits.h>

#define LEAST_STACK_COPY 512

static struct attach_options *outside_of(void *settings)
{
    return &((struct record_settings *)settings)->launch.outside;
}

static bool is_one_of(const char *word, size_t size, const char *const *words)
{
    for (; *words; words++)
        if (strlen(*words) == size && strncmp(*words, word, size) == 0)
            return true;
    return false;
}

#define IS_ONE_OF(word, size, ...) is_one_of(word, size, (const char *const[]){__VA_ARGS__, NULL})

/* Spaces and newlines also separate PIDs, so that the output of pidof and pgrep works. */
static const char *add_pids(void *settings, const char *value)
{
    struct attach_options *outside = outside_of(settings);
    AUTO_FREE char *list = alloc_printf("%s", value);
    bool any = false;
    outside->scope = ATTACH_PROCESSES;
    for (char *rest = list, *word; (word = strsep(&rest, ", \n"));) {
        uint64_t pid;
        if (!*word)
            continue;
        any = parse_integer(word, 1, INT_MAX >> 3, &pid);
        if (!any)
            break;
        bool is_new = true;
        VECTOR_EACH(known, &outside->pids)
            is_new &= *known != (int)pid;
        if (is_new)
            *VECTOR_ADD(&outside->pids) = (int)pid;
    }
    return any ? NULL : "process IDs, such as 1234 or 1234,1240";
}

static const char *set_all(void *settings, const char *value)
{
    (void)value;
    outside_of(settings)->scope = ATTACH_SYSTEM;
    ((struct record_settings *)settings)->has_all = true;
    return NULL;
}

static const char *set_sampler(void *settings, const char *value)
{
    struct record_settings *record = settings;
    enum attach_method method = text_equals(value, "perf")     ? ATTACH_BY_PERF
                                : text_equals(value, "ptrace") ? ATTACH_BY_PTRACE
                                                               : ATTACH_ANY_WAY;
    record->sampler_off = text_equals(value, "off");
    record->launch.outside.method = method;
    record->launch.side = method                       ? SAMPLE_OUTSIDE
                          : text_equals(value, "auto") ? SAMPLE_AS_FITS
                                                       : SAMPLE_INSIDE;
    return method || IS_ONE_OF(value, strlen(value), "auto", "signal", "off")
               ? NULL
               : "auto, signal, perf, ptrace or off";
}

/* perf's precision modifiers, p and P, make no difference to a stack, so they are ignored. */
static const char *set_event(void *settings, const char *value)
{
    size_t size = strcspn(value, ":");
    const char *modifiers = value + size + (value[size] == ':');
    bool user = strchr(modifiers, 'u');
    bool kernel = strchr(modifiers, 'k');
    struct attach_event *event = &outside_of(settings)->event;
    *event = (struct attach_event){IS_ONE_OF(value, size, "cycles", "cpu-cycles"), kernel && !user,
                                   user && !kernel};
    return (event->counts_cycles || IS_ONE_OF(value, size, "cpu-clock", "task-clock")) &&
                   !modifiers[strspn(modifiers, "ukpP")]
               ? NULL
               : "cpu-clock or cycles, perhaps with :u or :k";
}

static const char *set_call_graph(void *settings, const char *value)
{
    size_t size = strcspn(value, ",");
    uint64_t bytes = 0;
    if (!IS_ONE_OF(value, size, "fp", "dwarf", "lbr") ||
        (value[size] && !parse_integer(value + size + 1, 1, UINT32_MAX, &bytes)))
        return "fp, dwarf, lbr or dwarf,BYTES";
    if (bytes && *value == 'd')
        outside_of(settings)->stack_copy = (uint32_t)LESSER(
            GREATER((bytes + 7) / 8 * 8, LEAST_STACK_COPY), ATTACH_LARGEST_STACK_COPY);
    return NULL;
}

static const char *accept(void *settings, const char *value)
{
    (void)settings;
    (void)value;
    return NULL;
}

const struct option_spec sampler_options[] = {
    {'p', "pid", "PID[,PID]", "record these running processes, with their descendants", add_pids},
    {'a', "all-cpus", NULL, "record the whole system", set_all},
    {0, "sampler", "KIND",
     "signal: from inside the program; perf or ptrace: from outside; off; or auto (the default)",
     set_sampler, "auto signal perf ptrace off"},
    {'e', "event", "EVENT",
     "cpu-clock (the default) or cycles; with :u or :k, only in user code or in the kernel",
     set_event, "cpu-clock cycles"},
    {'g', NULL, NULL, "accepted as in perf; stacks are always recorded", accept},
    {0, "call-graph", "KIND",
     "likewise; but dwarf,BYTES sets how much of a stack perf events copy (default: " TEXT_OF(
         ATTACH_DEFAULT_STACK_COPY) ")",
     set_call_graph},
    {0},
};

static bool is_beyond_agent(const struct attach_event *event)
{
    return event->counts_cycles || event->without_user || event->without_kernel;
}

const char *sampler_options_conflict(const struct record_settings *settings)
{
    const struct launch *launch = &settings->launch;
    if (settings->has_all && launch->outside.pids.count)
        return "-a takes in every process, so it does not go with -p";
    if (launch->side != SAMPLE_INSIDE)
        return NULL;
    if (launch->outside.scope != ATTACH_CHILD)
        return "-p and -a sample from outside: --sampler takes auto, perf or ptrace with them";
    return is_beyond_agent(&launch->outside.event)
               ? "cycles, :u and :k are sampled from outside: --sampler takes auto, perf or ptrace "
                 "with them"
               : NULL;
}

void sampler_options_settle(struct record_settings *settings)
{
    struct launch *launch = &settings->launch;
    launch->outside.period_ns = NS_PER_SECOND / launch->hz;
    if (!launch->outside.stack_copy)
        launch->outside.stack_copy = ATTACH_DEFAULT_STACK_COPY;
    if (is_beyond_agent(&launch->outside.event))
        launch->side = SAMPLE_OUTSIDE;
    if (settings->sampler_off)
        launch->hz = 0;
}
