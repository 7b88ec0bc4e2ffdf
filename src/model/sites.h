/* Where in the program something was done. */
#pragma once

#include "model/frames.h"

/* Finds the stacks that read the same, though a compiler has copied a line or unrolled a loop.
 * A zeroed one, with its recording set, is ready. */
struct sites {
    struct recording *recording;
    VECTOR(uint32_t) same;        /* by stack; 0 if not yet known */
    VECTOR(uint32_t) same_places; /* likewise */
    struct map index;
};

void sites_deinit(struct sites *sites);

/* Returns the stack that stands for all with the same functions and lines. It may be new. */
uint32_t sites_stack(struct sites *sites, uint32_t stack);

/* Appends the frames of a stack that ends in a GPU runtime or an allocator, from the API's caller
 * outwards. `api` is the function that was called, or "". Returns how many of frames_of_stack()'s
 * it has left out. */
size_t site_frames(struct frames *frames, uint32_t stack, const char *api, frame_list *list);

/* The index of the first of those frames that is outside language bindings, the C and C++ runtimes,
 * NVIDIA's libraries and Python's installed packages; or else 0. */
size_t site_index(const struct frames *frames, const frame_list *list);

/* That frame. Its function is 0, which has no name, if there are no frames. */
struct frame site_frame(struct frames *frames, uint32_t stack, const char *api);

/* Whether the frames beyond this one only start the program. */
bool site_is_outermost(const struct frames *frames, const frame_list *list, size_t at);

enum site_form {
    SITE_LINE,          /* "app.c:12" */
    SITE_WITH_FUNCTION, /* "main (app.c:12)" */
    SITE_WITH_CALLER,   /* "pool.c:7 < app.c:12", since a site is often in a helper */
};

/* To be freed. */
char *site_name(struct frames *frames, uint32_t stack, const char *api, enum site_form form);
