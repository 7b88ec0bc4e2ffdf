/* Whether a process waits for a CPU because its cgroup has used up its quota. */
#pragma once

#include "record/wait/watched.h"

bool throttling_is_going_on(const struct observer *observer, struct watched_process *process);
