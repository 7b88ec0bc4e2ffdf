/* Python frames in every stack. */
#pragma once

#include "record/agent/stacks/module.h"
#include "record/agent/test_polling.h"

void python_start(char **environment);

/* Starts reading Python frames, if the module contains an interpreter. Signal-safe. */
void python_watch_module(struct module *module);

extern const struct test_framework unittest_framework;
