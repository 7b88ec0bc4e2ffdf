/* The code in another process's address space. A zeroed space is one that has yet to be read. */
#pragma once

#include "record/attach/binaries.h"

struct mapping {
    struct mapped_range range; /* without its path */
    struct binary *binary;     /* NULL for generated code, and once it has failed to load */
    bool is_described;         /* and the rest is valid */
    uint64_t bias;
    const struct unwind_arch *arch; /* NULL if the code is for none that is known here */
    struct unwind_module unwind;
};

struct space {
    VECTOR(struct mapping) mappings; /* the executable ones, in order */
    bool is_current;                 /* as far as is known */
    bool has_agent;
    uint32_t serial;                /* 0 whenever what was remembered by address has become stale */
    uint64_t next_search_ns;        /* before which the maps are not read for an unknown address */
    const struct unwind_arch *arch; /* of the last stack */
    uint64_t context_entry;
    bool was_searched; /* for that */
    int memory;        /* 1 + a descriptor of /proc/PID/mem; -1 if refused; or 0 */
};

void space_deinit(struct space *space);

/* Starts afresh, as after exec. */
void space_clear(struct space *space);
void space_copy(struct space *child, const struct space *parent);

/* Enters a mapping, over any that it overlaps. Returns whether that is news. */
bool space_map(struct space *space, struct binaries *binaries, const struct mapped_range *range);

/* Reads the process's maps. Returns whether they had any news. */
bool space_read(struct space *space, struct binaries *binaries, int pid, int tid);

/* These pointers last until the space changes. */
struct mapping *space_mapping_at(const struct space *space, uint64_t address);

/* Opens the mapping's file if need be. Returns false if it has none. */
bool space_describe(struct space *space, struct binaries *binaries, int tid,
                    struct mapping *mapping);

/* Reads the memory as it is now. Returns how many bytes there were. */
size_t space_peek(struct space *space, int tid, uint64_t address, void *out, size_t size);

/* Whether the memory that space_peek() has been reading is no more, as after exec. */
bool space_is_abandoned(struct space *space);
