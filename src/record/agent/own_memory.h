/* The memory that the agent maps. It is kept out of the program's allowance of locked memory, and
 * to a small part of any limit on its address space. Every function here is signal-safe, and may
 * change errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct address_range {
    uintptr_t start;
    uintptr_t end;
};

/* Zeroed; only the pages that get used take memory. Returns NULL on failure. */
void *own_memory_map(size_t size);
void own_memory_unmap(void *address, size_t size);

/* Shares a part of a file, to be unmapped with sys_unmap(). Returns NULL on failure. */
void *own_memory_map_file(size_t size, int fd, uint64_t offset);

/* The lowest part of `within` that is the agent's own library or from own_memory_map(). If there is
 * none, the empty range at its end. */
struct address_range own_memory_first_in(struct address_range within);

/* For before mlockall(MCL_FUTURE), under which the kernel locks every new mapping. */
void own_memory_expect_locks(void);
