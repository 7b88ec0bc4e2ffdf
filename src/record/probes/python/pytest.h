/* pytest's running test. */
#pragma once

#include "record/agent/stacks/module.h"

#include <sys/types.h>

void pytest_start(void);
bool pytest_is_in_test(void);

void pytest_meet_interpreter(const struct module *module);

/* For the moment at which pytest announces the tear-down. */
bool pytest_was_skipped(void);
