/* Finds the files that describe a recorded module. A file is used only if it is the same build. */
#pragma once

#include "symbols/elf_file.h"

struct symbol_paths {
    const char *sysroot; /* stands for / of the recorded machine; or NULL */
    const char *symbols; /* holds unstripped copies or debug files; or NULL */
};

struct module_identity {
    const char *path;
    const char *stand_in; /* a /proc path to the file, valid while its recorder runs; or NULL */
    const void *build_id;
    size_t build_id_size;
    uint32_t code_hash; /* identifies a file that has no build ID; if it is 0, the next two do */
    uint64_t file_size;
    uint64_t modified_ns;
    uint32_t machine;    /* ELF's e_machine, or 0 */
    const void *content; /* the ELF image, if it has no file */
    size_t content_size;
};

enum module_status {
    MODULE_FOUND,
    MODULE_MISSING,
    MODULE_CHANGED, /* the file at its path is another build */
};

enum module_status locate_binary(const struct module_identity *module,
                                 const struct symbol_paths *paths, struct elf_file *binary);

/* `binary` may be closed, if it was not found. */
bool locate_debug_file(const struct module_identity *module, const struct symbol_paths *paths,
                       const struct elf_file *binary, struct elf_file *debug);

/* Finds the file of shared DWARF (from dwz) that `debug` names. */
bool locate_supplement(const struct module_identity *supplement, const struct symbol_paths *paths,
                       const struct elf_file *debug, struct elf_file *found);
