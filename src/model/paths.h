/* Stacks as every view shows them, line by line and each stored once.
 * Stackfall's and the runtimes' own frames are left out. */
#pragma once

#include "model/frames.h"
#include "model/trace_event.h"

/* A path is a frame and its callers' path, which has a lower ID. */
struct path {
    uint32_t callers;
    uint32_t frame;
};

/* In both tables, entry 0 stands for none. */
struct paths {
    struct frames *names;
    frame_list frames;
    VECTOR(struct path) all;
    struct map frame_index;
    struct map index;
    struct map sites;
    struct map activities;
    VECTOR(uint32_t) of_stack; /* 1 + its path, or 0 */
    frame_list scratch;
};

void paths_init(struct paths *paths, struct frames *names);
void paths_deinit(struct paths *paths);

/* These return a path. `api`, `name` and `kind` are strings of the recording. */
uint32_t paths_add(struct paths *paths, uint32_t callers, uint32_t frame);
uint32_t paths_add_mark(struct paths *paths, uint32_t callers, const char *name);
uint32_t paths_of_sample(struct paths *paths, uint32_t stack);
uint32_t paths_of_site(struct paths *paths, uint32_t stack, uint32_t api); /* up to its caller */
uint32_t paths_of_activity(struct paths *paths, uint32_t stack, uint32_t api, uint32_t name);
/* A GPU's objects end in their kind, as in "[cl_mem]". */
uint32_t paths_of_memory(struct paths *paths, uint32_t stack, uint32_t kind);
uint32_t paths_of_event(struct paths *paths, const struct trace_event *event); /* one of those */

struct load {
    uint64_t weight;
    uint64_t count;
};

/* By path, as far as any has a load of its own. */
typedef VECTOR(struct load) load_list;

static inline const struct frame *paths_frame(const struct paths *paths, uint32_t path)
{
    return &paths->frames.items[paths->all.items[path].frame];
}

const struct function *paths_function(const struct paths *paths, const struct frame *frame);
