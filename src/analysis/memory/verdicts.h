/* What the ledger concludes. Kinds and names are strings of the recording. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "model/resources.h"

#include <stdbool.h>
#include <stdint.h>

/* The objects of one kind that one stack made in one test; or, for retains, the references. */
struct share {
    uint32_t kind;
    uint32_t stack;
    uint32_t test;
    uint64_t count;
    uint64_t bytes;
    uint64_t unreleased_bytes; /* at a shortage: of those, what was still there at the end */
    bool ambiguous; /* a retain: it is one of several, of which only some have no release */
};

/* The largest first. */
typedef VECTOR(struct share) share_list;

/* In order of harm. */
enum severity {
    SEVERITY_LEAK,
    SEVERITY_HELD_AT_DEATH,
    SEVERITY_NOTE,
};

/* What the program still had references to at the end. */
struct leak {
    uint32_t image;
    struct share held;
    uint32_t blamed; /* the test that made them, or whose retains alone keep them */
    enum severity severity;
    bool made_once; /* its stack made nothing else, and no two of these are alike */
    enum resource resource;
    bool is_pooled;      /* a caching allocator took it, to hand out in parts */
    uint32_t detail;     /* of the first */
    share_list retains;  /* that no release matches */
    share_list kept;     /* released objects that only leaks keep alive */
    uint64_t kept_bytes; /* of those, less what another leak has claimed */
};

enum misuse_kind {
    MISUSE_OVER_RELEASE,
    MISUSE_USE_AFTER_RELEASE,
    MISUSE_INVALID_FREE,
    MISUSE_STILL_MAPPED,
};

struct misuse {
    uint32_t image;
    enum misuse_kind kind;
    uint32_t object_kind;
    uint32_t call; /* for a use after release */
    uint32_t test;
    uint32_t stack;
    uint32_t made_stack; /* 0 if it is not known, like the next */
    uint32_t release_stack;
    uint64_t count;
};

/* A call that failed for lack of memory, and who held the memory when it first did. */
struct shortage {
    uint32_t image;
    enum resource resource;
    uint64_t heap_clock; /* the blocks that had been allocated by then */
    uint32_t call;
    uint32_t stack;
    uint32_t test;
    int32_t error;
    uint32_t device; /* its number, or 0 */
    uint32_t device_name;
    uint64_t time_ns;
    uint64_t count;
    uint64_t wanted_bytes;
    uint64_t limit; /* if that caused it */
    uint64_t held_bytes;
    share_list holders;
    share_list tests; /* the holders again, by test alone */
    share_list blame; /* what was never freed, by its stack and the test that is to blame */
};

/* Each process has one for each resource. */
struct peak {
    uint32_t image;
    enum resource resource;
    uint64_t bytes;
    uint64_t time_ns;
    share_list holders;
};

/* A site that held more and more, and let go only at the end. */
struct growth {
    uint32_t image;
    struct share most; /* its test is 0 */
};

/* What a context still had when the program reset or destroyed it. */
struct reset {
    uint32_t image;
    uint32_t stack;
    share_list freed;
};

/* A block is short-lived if it is freed before this many more have been allocated. */
#define SHORT_LIFE 100

#define SEVERAL_IMAGES UINT32_MAX

/* All that one stack made in one test. */
struct turnover {
    uint32_t image; /* SEVERAL_IMAGES for the heap, if `merges_images` */
    enum resource resource;
    struct share made;
    uint64_t brief_count; /* of those, the heap's short-lived blocks */
    uint64_t brief_bytes;
};

typedef VECTOR(struct turnover) turnover_list;

struct verdicts {
    VECTOR(struct leak) leaks; /* after leaks_judge(): the most harmful first */
    VECTOR(struct misuse) misuse;
    VECTOR(struct shortage) shortages; /* in order */
    VECTOR(struct peak) peaks;
    VECTOR(struct growth) growth;
    VECTOR(struct reset) resets;
    turnover_list turnover;
    bool merges_images;
    struct map merged_turnover;
    uint64_t objects;            /* of a GPU, that were followed */
    struct share runtime_blocks; /* that the C and C++ runtimes had kept for themselves */
    /* From leaks_judge(). */
    share_list left_by_tests;
    uint64_t suppressed;
    VECTOR(uint64_t) suppression_uses; /* by rule */
    bool uncertain;                    /* events are missing */
    bool damaged;                      /* because a journal is cut short or corrupt */
    char *gap;                         /* from leaks_coverage_gap() */
};

void verdicts_deinit(struct verdicts *verdicts);
void leak_deinit(struct leak *leak);

/* Adds to the entry with the same kind, stack and test. `index` is for this list alone, or for
 * many lists with different `owner`s. */
void shares_add(share_list *list, struct map *index, uint32_t owner, const struct share *share);
void shares_sort(share_list *list);

void turnover_add(struct turnover *sum, const struct turnover *part);

/* Adds to the entry with the key's image, stack and test. `index` is for this list alone. */
void turnover_add_under(turnover_list *list, struct map *index, struct turnover key,
                        const struct turnover *part);

/* The words of the JSON contract. */
const char *severity_name(enum severity severity);
const char *misuse_name(enum misuse_kind kind);
