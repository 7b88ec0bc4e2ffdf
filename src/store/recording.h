/* A whole recording. Each stream of each journal numbers things its own way; here, equal strings,
 * modules, places and stacks have one ID throughout. The tables fill as images are replayed.
 * In each table, entry 0 stands for none. */
#pragma once

#include "base/error.h"
#include "journal/format.h"
#include "symbols/symbolizer.h"

/* One journal. */
struct image {
    char *path;
    struct journal_header header;
    bool live;
    bool damaged;
    uint32_t command;   /* string, known after a replay; see IMAGE_COMMAND */
    uint64_t origin_ns; /* the recording's start, on this image's clock */
    size_t previous;    /* 1 + the index of the image that exec'd this one, or 0 */
    size_t same_pid;    /* likewise, the last earlier image with this process ID */
    struct map extent;  /* if its first replay found it live: 1 + the bytes of each chunk then */
    size_t host;        /* likewise, the agent's image that these samples from outside belong to */
};

struct recorded_thread {
    uint32_t image;
    uint32_t id;
    uint32_t name; /* string: the last that it had, or its label */
    bool is_labelled;
};

struct recorded_module {
    uint32_t path; /* string, like the next three */
    uint32_t build_id;
    uint32_t content;
    uint32_t stand_in;
    uint32_t flags;
    uint64_t file_size;
    uint64_t file_time;
    uint32_t code_hash;
    uint32_t machine;
    bool is_doubtful; /* its names are not to be sealed in */
    uint32_t owners;  /* a cache for model/owners.c */
    bool searched;
    enum module_status status; /* once searched */
    bool lacks_names;          /* some place needed its file, which was not found */
    struct symbolizer *symbolizer;
};

/* A frame, apart from the stacks that it occurs in. */
struct place {
    enum frame_kind kind;
    uint32_t module;  /* of a native frame */
    uint32_t name;    /* string, of a named frame: its function, a NUL and its file */
    uint64_t address; /* or a named frame's line */
    uint32_t first_symbol;
    uint32_t symbol_count;
    bool resolved;
    bool lacks_name; /* since its module's file was not found */
    uint32_t last_replay;
};

/* A stack is a place and its callers' stack, which always has a lower ID. */
struct stack {
    uint32_t callers;
    uint32_t first_callee; /* only later ones are in the index */
    uint32_t place;
    uint16_t depth;
    uint8_t truncation;
    bool has_python : 1;
    bool is_importing : 1; /* a module of Python */
};

struct event;

struct recording {
    struct symbol_paths paths;
    /* For another tool's file, which is then the only image: reads its events. Otherwise NULL. */
    bool (*import)(struct recording *recording, void (*visit)(void *context, const struct event *),
                   void *context, struct error *error);
    bool skips_ordered;          /* events */
    bool folds_interpreter;      /* events lose the C frames of Python's interpreter */
    VECTOR(struct image) images; /* in order of their start; launchers too */
    size_t unreadable;           /* journals that are cut within their header, or are none */
    struct string_pool strings;
    VECTOR(struct recorded_thread) threads;
    VECTOR(struct recorded_module) modules;
    VECTOR(struct place) places;
    VECTOR(struct stack) stacks;
    VECTOR(struct symbol) symbols;
    VECTOR(uint32_t) replayed_places; /* those that the last replay met */
    uint32_t replays;
    struct map image_index;
    struct map thread_index;
    struct map module_index;
    /* It has samples both from the agent, which names a library as the loader does, and from
     * outside, where links are resolved. So a build ID alone tells the file. */
    bool has_two_views;
    struct map place_index;
    struct map stack_index;
};

/* Needs recording_close() only after success. `launcher` is the file name of a launcher's journal,
 * to open only what was recorded under it; or NULL. */
bool recording_open(struct recording *recording, const char *path, const char *launcher,
                    const struct symbol_paths *paths, struct error *error);

/* The last step of opening, for a caller that has added the images itself. */
void recording_prepare(struct recording *recording);
void recording_close(struct recording *recording);

/* Appends the journals that have appeared since it was opened, without linking them to others. It
 * moves the images. */
void recording_add_new_images(struct recording *recording, const char *path);

/* 1 + the index of the last image that has `pid` as `neighbour` sees process IDs; or 0. */
size_t recording_find_image(const struct recording *recording, const struct image *neighbour,
                            uint32_t pid);

/* The functions at a native place, innermost first: at least one. They come from a sealed journal
 * or else from the module's files. The pointer lasts until the next call. */
const struct symbol *recording_symbols(struct recording *recording, uint32_t place, size_t *count);

/* These return the ID, after adding what is new. A place's `owner` is its module or its name. */
uint32_t recording_add_thread(struct recording *recording, uint32_t image, uint32_t id);
uint32_t recording_add_module(struct recording *recording, const struct recorded_module *module);
uint32_t recording_add_place(struct recording *recording, enum frame_kind kind, uint32_t owner,
                             uint64_t address);
uint32_t recording_add_stack(struct recording *recording, uint32_t callers, uint32_t place);

/* Gives a place its functions, unless it has them. */
void recording_set_symbols(struct recording *recording, uint32_t place,
                           const struct symbol *symbols, size_t count);

static inline const char *recording_text(const struct recording *recording, uint64_t string)
{
    return string_pool_text(&recording->strings, (uint32_t)string);
}

/* The frame at the leaf of a stack. */
static inline const struct place *recording_leaf(const struct recording *recording, uint32_t stack)
{
    return &recording->places.items[recording->stacks.items[stack].place];
}

static inline struct recorded_module *recording_leaf_module(const struct recording *recording,
                                                            uint32_t stack)
{
    return &recording->modules.items[recording_leaf(recording, stack)->module];
}

/* Whether the module is Python itself, and not a program that has Python linked into it. */
bool recording_is_python(const struct recording *recording, const struct recorded_module *module);

static inline bool image_is_launcher(const struct image *image)
{
    return image->header.flags & JOURNAL_LAUNCHER;
}

static inline bool image_is_from_outside(const struct image *image)
{
    return image->header.sampler != SAMPLER_AGENT;
}

/* Nanoseconds since the recording's start, for a time on the image's clock. */
static inline uint64_t image_elapsed(const struct image *image, uint64_t time_ns)
{
    return (int64_t)(time_ns - image->origin_ns) > 0 ? time_ns - image->origin_ns : 0;
}

/* The time of day at which the recording began. */
static inline uint64_t recording_start_wall_ns(const struct recording *recording)
{
    const struct image *first = recording->images.items;
    return first ? first->header.start_wall_ns - first->header.start_ns + first->origin_ns : 0;
}
