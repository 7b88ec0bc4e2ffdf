/* Remembers what a stream has defined, so that a stack or name seen before costs one number.
 * The caches are bounded: what falls out is defined again. A zeroed one is empty. Every function
 * here is signal-safe, and returns 0 after a loss. */
#pragma once

#include "agent/modules.h"
#include "agent/probe.h"
#include "journal/writer.h"
#include "unwind/trail.h"

#define NODE_WAYS 4
#define MIN_NODE_SETS 64
#define MAX_NODE_SETS 4096
#define STRING_SLOTS 1024
#define KNOWN_STACKS 16

struct node_entry {
    uint64_t frame;
    uint32_t parent;
    uint32_t node;
};

/* One of the stacks that a loop goes through. */
struct known_stack {
    uint32_t node;
    uint32_t next; /* the one that came after it last time */
    uint32_t generation;
    uintptr_t stack_top;
    struct unwind_trail trail;
};

struct definitions {
    uint32_t generation; /* of the modules, when the nodes were defined */
    /* The node cache starts small and doubles, so that only busy threads touch all of it. */
    uint32_t doublings;
    uint32_t defined_since_doubling;
    /* The last stack, root first: the next mostly starts the same way. */
    uint32_t last_root;
    uint32_t last_known;
    size_t last_depth;
    struct {
        uint64_t frame;
        uint32_t node;
    } last[JOURNAL_MAX_DEPTH];
    struct {
        uint32_t serial;
        uint32_t number;
    } modules[MAX_MODULES];
    struct {
        uint64_t hash;
        uint32_t number;
    } strings[STRING_SLOTS];
    struct known_stack known_stacks[KNOWN_STACKS];
    _Alignas(64) struct node_entry nodes[MAX_NODE_SETS][NODE_WAYS];
};

/* Whether a frame is from frame_of(). */
static inline bool frame_is_tagged(uint64_t frame)
{
    return frame / NAMED_FRAME_BIT == 1;
}

uint32_t definitions_string(struct definitions *known, struct journal_writer *writer,
                            const char *text);

/* Returns the number of the module that holds `*address`, and makes the address relative to it. */
uint32_t definitions_place(struct definitions *known, struct journal_writer *writer,
                           uint64_t *address);

/* Returns the node of a stack whose frames are given leaf first: as unwind_walk() leaves them, or
 * from frame_of(). */
uint32_t definitions_stack(struct definitions *known, struct journal_writer *writer,
                           const uint64_t *frames, size_t depth, enum truncation truncation);
