/* The probes that are linked into the agent itself. */
#include "agent/agent.h"
#include "probes/cpu/sampler.h"

void agent_start_builtin_probes(char **environment)
{
    sampler_start(environment);
}
