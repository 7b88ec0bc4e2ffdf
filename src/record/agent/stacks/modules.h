/* The table of loaded code. Signal-safe, apart from modules_start(); changes errno.
 *
 * dlopen is not wrapped, since that changes whose RUNPATH is searched, and dl_iterate_phdr takes
 * a lock. So a library is entered in the table when a stack first leads into it. */
#pragma once

#include "record/agent/stacks/module.h"

#define MAX_MODULES 4096

/* Counts unloads. Anything cached by code address is stale once this has changed. */
extern uint32_t modules_generation;

void modules_start(void);

/* Returns the module whose code holds `address`, from the table alone; or NULL. */
const struct module *modules_find(uintptr_t address);

/* Iterates over the modules loaded at start-up, in the loader's order. Starts and ends at NULL. */
const struct module *modules_next(const struct module *previous);

/* Like modules_find(), but checks that the module is still loaded, and discovers new ones. */
const struct module *modules_locate(uintptr_t address);

/* Some libraries are unloaded without a dlclose that the agent sees: by the C library itself, or
 * from code loaded with RTLD_DEEPBIND. Cached rules would hide that, so each sample checks the
 * module at its pc, and one other in turn. */
void modules_patrol(uintptr_t address);

/* The unwind rules of all modules. */
extern struct rule_cache modules_rules;
