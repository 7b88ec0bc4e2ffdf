/* The parts of the Java probe. */
#pragma once

#include "base/macros.h"
#include "record/agent/probe.h"

#include <jvmti.h>

extern const struct agent_api *agent;
extern JavaVM *java_vm;
extern jvmtiEnv *jvmti;

extern const struct frame_provider java_frames;

/* Has the test frameworks' classes, as they are loaded, tell the agent when each test begins and
 * ends. */
bool java_tests_start(void);

static inline void java_free(void *from_jvmti)
{
    (*jvmti)->Deallocate(jvmti, from_jvmti);
}
