/* A library for Python to call, which asks the preloaded agent for the same stack many times. */
#include "record/agent/probe.h"

#include <dlfcn.h>

int take_stacks(int count);

/* Returns how many it got. */
int take_stacks(int count)
{
    const struct agent_api *agent = dlsym(RTLD_DEFAULT, AGENT_API_SYMBOL);
    int taken = 0;
    for (struct agent_thread *thread; agent && count-- && (thread = agent->enter());) {
        taken += agent->stack(thread) != 0;
        agent->leave(thread);
    }
    return taken;
}
