/* The driver loads this library, through CUDA_INJECTION64_PATH, when the program first uses CUDA.
 */
#include "base/macros.h"
#include "base/variables.h"
#include "probes/cuda/cuda.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

const struct agent_api *agent;

static bool start(char *problem, size_t size)
{
    static const struct agent_probe probe = {.flush = flusher_flush_all};
    if (!cupti_library_load(cupti_library_driver_version(), problem, size))
        return false;
    agent->tell(NOTE_CUDA_STARTED, cupti.version, cupti.path);
    CUptiResult result = calls_start();
    if (result == CUPTI_SUCCESS && (result = activities_start()) != CUPTI_SUCCESS)
        calls_stop();
    if (result != CUPTI_SUCCESS) {
        snprintf(problem, size,
                 "%s answered %s. If another profiler is in the process, use one at a time "
                 "(--no-cuda steps aside); otherwise set " VARIABLE_CUPTI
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
    const char *wanted = getenv(VARIABLE_CUDA);
    if (__atomic_exchange_n(&called, true, __ATOMIC_RELAXED) || (wanted && *wanted == '0'))
        return 1;
    agent = dlsym(RTLD_DEFAULT, AGENT_API_SYMBOL);
    struct agent_thread *thread = agent && agent->size >= sizeof *agent ? agent->enter() : NULL;
    if (!thread)
        return 1;
    agent->leave(thread);
    char problem[2 * PATH_MAX];
    if (!start(problem, sizeof problem))
        agent->tell(NOTE_CUDA_UNAVAILABLE, 0, problem);
    return 1;
}
