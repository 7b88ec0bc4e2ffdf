/* An ELF file opened for its symbols. A zeroed one is closed. */
#pragma once

#include "unwind/machine.h"

#include <gelf.h>

struct elf_file {
    Elf *elf;
    char *path;  /* with links resolved; NULL for an image in memory */
    void *image; /* our copy of such an image */
    uint64_t size;
    uint64_t modified_ns;
};

bool elf_file_open(struct elf_file *file, const char *path);
bool elf_file_open_image(struct elf_file *file, const void *image, size_t size);
void elf_file_close(struct elf_file *file);

bool elf_file_has_build_id(const struct elf_file *file, const void *id, size_t size);

/* Returns the section, unless it is missing or has no content in this file. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);

/* The file's call frame information, at its own virtual addresses. */
struct cfi_tables elf_file_cfi(const struct elf_file *file);

/* The checksum that .gnu_debuglink holds. */
uint32_t elf_file_crc(const struct elf_file *file);
