/* Finds a function that the main program does not export. Not signal-safe; changes errno. */
#pragma once

/* Reads the program's symbol table. Returns NULL if that is stripped, or lacks the name. */
void *program_symbols_find(const char *name);
