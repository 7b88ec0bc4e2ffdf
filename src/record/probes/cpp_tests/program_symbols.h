/* Finds a symbol that the main program does not export. Not signal-safe; changes errno. */
#pragma once

#include "record/agent/stacks/module_symbols.h"

/* Reads the program's symbol table. The address is 0 if that is stripped, or lacks the name. */
struct module_symbol program_symbols_find(const char *name);
