/* An ELF file opened for its symbols. A zeroed one is closed. */
#pragma once

#include "unwind/machine.h"

#include <gelf.h>

struct elf_file {
    Elf *elf;
    char *path;  /* with links resolved; NULL for an image in memory */
    void *image; /* our copy of such an image */
    void *index; /* an index that we built, if the file has no .eh_frame_hdr */
    uint64_t size;
    uint64_t modified_ns;
};

bool elf_file_open(struct elf_file *file, const char *path);
bool elf_file_open_image(struct elf_file *file, const void *image, size_t size);
void elf_file_close(struct elf_file *file);

bool elf_file_has_build_id(const struct elf_file *file, const void *id, size_t size);

/* Returns the section, unless it is missing or has no content in this file. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);

/* The file's call frame information, at its own virtual addresses. It lasts until the file is
 * closed, or this is called again. */
struct cfi_tables elf_file_cfi(struct elf_file *file);

/* Empty unless it is a Go program. */
struct go_table elf_file_go_table(const struct elf_file *file);

/* Whether the file has only debug information or symbols, without the code. */
bool elf_file_is_hollow(const struct elf_file *file);

/* Whether the file has no PT_INTERP. */
bool elf_file_is_static(const struct elf_file *file);

/* The first executable segment, or an empty view. */
struct unwind_view elf_file_code(const struct elf_file *file);

/* Returns the entry point if the file is certainly an executable, or 0. */
uint64_t elf_file_program_entry(const struct elf_file *file);

/* As in journal/code_hash.h; 0 if the file has no code. */
uint32_t elf_file_code_hash(const struct elf_file *file);

/* NULL for a CPU that Stackfall has no port to. */
const struct unwind_arch *elf_file_arch(const struct elf_file *file);

/* The dynamic symbols and their names, found without section headers. Either may be NULL. */
Elf_Data *elf_file_dynamic_symbols(const struct elf_file *file, Elf_Data **names);

/* The checksum that .gnu_debuglink holds. */
uint32_t elf_file_crc(const struct elf_file *file);

/* The total uncompressed size that the file's compressed sections claim. */
uint64_t elf_file_unpacked_size(const struct elf_file *file);

#define ELF_MAX_EXPANSION 32

/* The limit on how many bytes are decompressed from the file. */
static inline uint64_t elf_file_most_unpacked(const struct elf_file *file)
{
    return (16U << 20) + file->size * ELF_MAX_EXPANSION;
}

/* Opens the compressed ELF file of symbols in .gnu_debugdata, which Fedora and RHEL ship. */
bool elf_file_open_embedded(struct elf_file *embedded, const struct elf_file *file);
