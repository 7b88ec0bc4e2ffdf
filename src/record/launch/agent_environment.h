/* Sets this process's environment so that the programs that it starts load the agent. */
#pragma once

#include "record/launch/launch.h"

/* Loads the agent; it stays idle until agent_environment_direct(). */
bool agent_environment_preload(const struct launch *launch, struct error *error);

/* Both paths are absolute. */
void agent_environment_direct(const struct launch *launch, uint64_t agent_hz, const char *recording,
                              const char *launcher_journal);

/* Whether the agent, as it has been directed, may open perf events. */
bool agent_environment_allows_perf(void);
