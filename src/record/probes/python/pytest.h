/* Tracks which pytest test is running. */
#pragma once

#include "record/agent/stacks/module.h"

#include <sys/types.h>

void pytest_start(void);
bool pytest_is_in_test(void);

void pytest_meet_interpreter(const struct module *module);

/* Whether the running test was skipped. Call it just as pytest announces the teardown phase. */
bool pytest_was_skipped(void);
