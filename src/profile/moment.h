/* One thing that happened, for the views that need more than totals. */
#pragma once

#include "store/replay.h"

enum moment_kind {
    MOMENT_CALL, /* one that has returned */
    MOMENT_ACTIVITY,
    MOMENT_PAGING,
    MOMENT_MARK,
    MOMENT_RANGE_START,
    MOMENT_RANGE_END,
    MOMENT_LABEL,
    MOMENT_OPEN_CALL, /* one that was still under way at its image's end */
    MOMENT_RANGE,     /* a whole one */
    MOMENT_TEST,
    MOMENT_SAMPLE, /* `ns` is its weight, which lies before `start_ns` */
    MOMENT_ACQUIRE,
    MOMENT_RELEASE,
    MOMENT_UNFREED, /* at an image's end; `start_ns` is when it was made */
    MOMENT_LEVEL,   /* `bytes` of a pool are in use from now on */
};

#define MOMENTS(kind) (1U << MOMENT_##kind)

struct moment {
    enum moment_kind kind;
    enum span_domain runtime; /* of a call or an activity */
    uint32_t image;
    uint32_t thread; /* for an activity, the one that launched it, or 0 */
    uint32_t name;   /* string, like the next two; for memory, its kind */
    uint32_t domain; /* of a mark or a range */
    uint32_t api;    /* that launched an activity */
    uint32_t stack;  /* for an activity, of its launch */
    int32_t result;
    bool is_unfinished; /* `ns` reaches to its image's end */
    bool on_heap;
    bool selected; /* memory that is outside the filter still counts for the level */
    uint64_t id;   /* a correlation, or a range's ID */
    uint64_t start_ns;
    uint64_t ns;
    uint64_t launch_ns; /* when an activity's call began */
    uint64_t count;
    uint64_t bytes;
    const uint64_t *fields; /* of an activity, paging or a label */
};

typedef void moment_visitor(void *context, const struct moment *moment);

/* A zeroed one hears nothing. */
struct listener {
    moment_visitor *visit;
    void *context;
};

/* Takes the members of a moment, and works them out only if anyone listens. */
#define TELL(listener, ...)                                                                    \
    ((listener)->visit ? (listener)->visit((listener)->context, &(struct moment){__VA_ARGS__}) \
                       : (void)0)
