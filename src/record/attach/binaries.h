/* The files of code that the sampled processes have mapped. Each is opened once, when a stack first
 * leads into it, and shared by all of them. A zeroed table is empty. */
#pragma once

#include "base/proc_text.h"
#include "base/string_pool.h"
#include "record/attach/elf_image.h"

#define WARM_BINARIES 12

struct binary {
    uint32_t number; /* from 1 */
    const char *path;
    const char *known_as; /* the same, or a link to it */
    uint64_t inode;
    bool is_vdso;
    bool is_loaded;       /* and the rest is valid */
    bool is_copy;         /* made from a process's memory, since the file is out of reach */
    uint64_t copied_bias; /* its load bias there */
    struct elf_image image;
    struct file_status status;
    uint8_t build_id[64]; /* the image's changes if the file is written over */
    size_t build_id_size;
    uint32_t code_hash;
    bool was_searched;            /* for the next */
    const uint8_t *context_entry; /* see arch_find_context_entry() */
    int stand_in; /* 1 + a descriptor that is kept because `path` leads elsewhere; or 0 */
};

struct binaries {
    VECTOR(struct binary *) all;
    struct string_pool paths;
    struct map index;
    struct binary *warm[WARM_BINARIES]; /* the last used first */
};

/* Keeps the stand-ins open, for sealing. */
void binaries_deinit(struct binaries *binaries);

/* Returns the entry for what is mapped there, without opening it; NULL if that is no file. */
struct binary *binaries_find(struct binaries *binaries, const struct mapped_range *range);

/* Opens it, as process `pid` sees files. Returns the entry, which is a new one if the file has been
 * written over, or NULL. `memory` is that process's, or -1. */
struct binary *binaries_load(struct binaries *binaries, struct binary *binary, int pid, int memory,
                             const struct mapped_range *range);

bool binary_was_written_over(const struct binary *binary);

/* Whether its path has come to lead to another file, or to none. */
bool binary_has_lost_its_name(const struct binary *binary);

/* Lets go of the pages of a binary that has not been used for a while. */
void binaries_touch(struct binaries *binaries, struct binary *binary);

void binaries_cool(const struct binary *binary);

/* Whether it is the C library, or a static program that is loaded and not in Go. */
bool binary_has_libc(const struct binary *binary);

/* Whether it starts a process, and whether it can never be unloaded, going by its type and name. */
bool binary_starts_process(const struct binary *binary);
bool binary_stays(const struct binary *binary);
