#include "record/probes/pytorch/pytorch.h"

#include "base/variables.h"
#include "record/agent/agent.h"
#include "record/agent/environment.h"

struct pytorch_choices pytorch;

void *pytorch_find(const char *symbol, const void *hook, const void *return_address)
{
    static const char *const usual[] = {"libc10.so", "libtorch_cpu.so", NULL};
    return runtimes_find_original(symbol, hook, return_address, usual);
}

void pytorch_start(char **environment)
{
    static const struct agent_probe probe = {.forked = autograd_forked};
    if (!environment_allows(environment, VARIABLE_PYTORCH))
        return;
    const char *heap = environment_get(environment, VARIABLE_HEAP);
    pytorch = (struct pytorch_choices){true, environment_allows(environment, VARIABLE_CUDA),
                                       heap && *heap && *heap != '0'};
    agent_add_probe(&probe);
}
