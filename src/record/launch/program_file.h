/* Judges from a program's ELF headers whether the agent can be loaded into it. */
#pragma once

#include <stdint.h>

enum program_kind {
    PROGRAM_SUITABLE, /* or not known to be otherwise */
    PROGRAM_FOREIGN,  /* for another CPU, word size or byte order */
    PROGRAM_STATIC,
    PROGRAM_OF_OTHER_LIBC,
};

enum program_kind program_file_kind(const char *path);

/* This command's own e_machine. */
uint32_t program_file_own_machine(void);
