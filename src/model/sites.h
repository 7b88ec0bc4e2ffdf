/* Sites: the source lines that are blamed for allocations and GPU calls. */
#pragma once

#include "model/frames.h"

/* Merges stacks that have the same functions and lines but different addresses, as when a compiler
 * duplicates a line or unrolls a loop. To initialise, zero it and set `recording`. */
struct sites {
    struct recording *recording;
    VECTOR(uint32_t) same;        /* by stack: its canonical stack; 0 if not yet known */
    VECTOR(uint32_t) same_places; /* likewise, by place */
    struct map index;
};

void sites_deinit(struct sites *sites);

/* Returns the canonical stack for these functions and lines. It may add one to the recording. */
uint32_t sites_stack(struct sites *sites, uint32_t stack);

/* Appends the frames of a stack that ends in a GPU runtime or an allocator, from the API's caller
 * outwards. `api` is the function that was called, or "". Returns how many leaf frames it dropped,
 * compared with frames_of_stack(). */
size_t site_frames(struct frames *frames, uint32_t stack, const char *api, frame_list *list);

/* Given a list from site_frames(), returns the index of the site: the innermost of the user's own
 * lines. Without one, it is the first frame outside language bindings, the C and C++ runtimes and
 * NVIDIA's libraries; or else 0. */
size_t site_index(const struct frames *frames, const frame_list *list);

/* The index of the first of the user's own lines from `first` outwards; or else `first`. */
size_t site_own_line(const frame_list *list, size_t first);

/* Returns the stack's site. If there are no frames, its function is 0, which has no name. */
struct frame site_frame(struct frames *frames, uint32_t stack, const char *api);

/* Whether frame `at` is main() or the outermost Python frame: its callers are only start-up. */
bool site_is_outermost(const struct frames *frames, const frame_list *list, size_t at);

enum site_form {
    SITE_LINE,          /* "app.c:12" */
    SITE_WITH_CALLER,   /* "pool.c:7 < app.c:12", since a site is often in a helper */
    SITE_WITH_FUNCTION, /* "main (app.c:12)" */
    SITE_WITH_BOTH,     /* "take (pool.c:7) < main (app.c:12)" */
    SITE_WHOLE,         /* like SITE_WITH_FUNCTION, but never shortened */
};

/* Both are to be freed. A GPU call with no frame of the user's is named after its library. */
char *site_name(struct frames *frames, uint32_t stack, const char *api, enum site_form form);
char *site_describe(struct frames *frames, const struct frame *frame, enum site_form form);
