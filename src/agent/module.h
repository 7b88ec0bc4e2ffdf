/* One loaded ELF file, described from its image in memory. Signal-safe; changes errno. */
#pragma once

#include "unwind/machine.h"

#include <link.h>

#define MODULE_MAX_BUILD_ID 64

struct module {
    struct unwind_module unwind;
    uintptr_t code_start;
    uintptr_t code_end;
    uintptr_t bias;   /* run-time addresses less ELF's virtual ones */
    uintptr_t header; /* the address of the ELF header */
    uint64_t fingerprint;
    uint32_t serial;      /* never the same for two loads */
    bool loaded_at_start; /* so not unloaded behind the agent's back */
    uint64_t file_size;
    uint64_t file_time;
    size_t content_size; /* of the image at `header`, for the vDSO, which has no file */
    size_t build_id_size;
    uint8_t build_id[MODULE_MAX_BUILD_ID];
    const char *path;
    const char *name; /* within path */
    char *long_path;  /* a mapping that is kept for later modules */
    char short_path[200];
};

/* Both return false for a file with no code, or one that is not mapped as its headers say. */
bool module_describe(struct module *module, const char *path, uintptr_t bias,
                     const ElfW(Phdr) * segments, size_t count);
bool module_describe_at(struct module *module, const char *path, uintptr_t header);

/* Whether the same file is still mapped at the same place. Costs a system call. */
bool module_is_still_loaded(const struct module *module);
