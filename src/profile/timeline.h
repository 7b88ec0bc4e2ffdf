/* One process's CUDA events one by one, for the views that need more than totals. */
#pragma once

#include "profile/profile.h"

enum moment_kind {
    MOMENT_CALL, /* one that has returned */
    MOMENT_ACTIVITY,
    MOMENT_PAGING,
    MOMENT_MARK,
    MOMENT_RANGE_START,
    MOMENT_RANGE_END,
    MOMENT_LABEL,
};

struct moment {
    enum moment_kind kind;
    uint32_t image;
    uint32_t thread;
    uint32_t name;   /* string, like the next */
    uint32_t domain; /* of a mark or a range */
    int32_t result;
    uint64_t id; /* a correlation, or a range's ID */
    uint64_t start_ns;
    uint64_t ns;
    const uint64_t *fields; /* of an activity, paging or a label */
};

typedef void moment_visitor(void *context, const struct moment *moment);

struct timeline {
    struct profile *profile;
    uint32_t pid;
    bool without_runtime; /* leave out those calls, like the next */
    bool without_driver;
};

typedef VECTOR(uint32_t) pid_list;

/* Lists the selected processes that have used CUDA, or else those that have used NVTX. */
void timeline_list_processes(const struct profile *profile, pid_list *pids);

/* Reads the recording again. Moments come roughly in order of their ends. */
bool timeline_replay(const struct timeline *timeline, moment_visitor *visit, void *context,
                     struct error *error);
