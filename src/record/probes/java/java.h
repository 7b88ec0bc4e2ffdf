/* The parts of the Java probe. */
#pragma once

#include "base/macros.h"
#include "record/agent/probe.h"

#include <jvmti.h>

extern const struct agent_api *agent;
extern JavaVM *java_vm;
extern jvmtiEnv *jvmti;

extern const struct frame_provider java_frames;

/* Instruments test frameworks' classes as they load, to report each test's start and end. */
bool java_tests_start(void);

static inline void java_free(void *from_jvmti)
{
    (*jvmti)->Deallocate(jvmti, from_jvmti);
}
