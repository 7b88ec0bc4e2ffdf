/* Writes the stacks of other processes to a journal, with the modules and names that they use. */
#pragma once

#include "journal/writer.h"
#include "record/attach/walker.h"

/* Bounded caches of what journals have defined. A zeroed one is empty. */
struct definitions_cache {
    struct map nodes;
    struct map names;
};

void definitions_cache_deinit(struct definitions_cache *cache);

/* Set up for each stack. */
struct stack_writer {
    struct journal_writer *writer;
    struct definitions_cache *cache;
    struct walker *walker;
    struct space *space;
    int tid;
    uint32_t journal; /* in the cache's keys, to tell journals apart */
};

/* These return the definition's number; or 0 if it was lost. */
uint32_t stack_writer_text(struct stack_writer *stacks, const char *text);
uint32_t stack_writer_kernel_frame(struct stack_writer *stacks, uint32_t parent, uint32_t function,
                                   const char *name);

/* Leaves out the innermost `skipped` frames. */
uint32_t stack_writer_define(struct stack_writer *stacks, const struct user_stack *stack,
                             size_t skipped);

/* Returns the module that holds `*address`, and makes the address relative to it. */
uint32_t stack_writer_place(struct stack_writer *stacks, uint64_t *address);
