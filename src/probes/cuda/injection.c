/* The driver loads this library, through CUDA_INJECTION64_PATH, when the program first uses CUDA.
 */
#include "base/macros.h"
#include "base/variables.h"
#include "probes/cuda/cuda.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

const struct agent_api *agent;

bool injection_allows(const char *variable)
{
    const char *value = getenv(variable);
    return !value || *value != '0';
}

static void find_agent(void)
{
    const struct agent_api *found = dlsym(RTLD_DEFAULT, AGENT_API_SYMBOL);
    struct agent_thread *thread = found && found->size >= sizeof *found ? found->enter() : NULL;
    if (!thread)
        return;
    found->leave(thread);
    agent = found;
    tracing_init();
}

bool injection_join(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    return injection_allows(VARIABLE_CUDA) && pthread_once(&once, find_agent) == 0 && agent;
}

void injection_record_text(enum record_kind kind, uint64_t *fields, size_t count, size_t text_field,
                           const char *text)
{
    struct agent_thread *thread = agent->enter();
    if (!thread)
        return;
    fields[text_field] = agent->string(thread, text);
    agent->event(thread, kind, agent->now(), fields, count);
    agent->leave(thread);
}

static bool start(char *problem, size_t size)
{
    static const struct agent_probe probe = {.flush = flusher_flush_all};
    if (!cupti_library_load(cupti_library_driver_version(), problem, size))
        return false;
    agent->tell(NOTE_CUDA_STARTED, cupti.version, cupti.path);
    CUptiResult result = calls_start();
    if (result == CUPTI_SUCCESS && (result = tracing_start()) != CUPTI_SUCCESS)
        calls_stop();
    if (result != CUPTI_SUCCESS) {
        snprintf(problem, size,
                 "%s answered %s. If another profiler is in the process, such as torch.profiler, "
                 "use one at a time (--no-cuda steps aside); otherwise set " VARIABLE_CUPTI
                 " to a libcupti that matches the driver.",
                 cupti.path, cupti_library_describe(result));
        return false;
    }
    if (flusher_start())
        agent->add_probe(&probe);
    return true;
}

/* Always reports success: whatever happens here, the program must run. */
EXPORTED int InitializeInjection(void)
{
    static bool called;
    char problem[2 * PATH_MAX];
    if (!__atomic_exchange_n(&called, true, __ATOMIC_RELAXED) && injection_join() &&
        !start(problem, sizeof problem))
        agent->tell(NOTE_CUDA_UNAVAILABLE, 0, problem);
    return 1;
}
