/* What a reader must know before trusting the tables: what is missing, why, and what to do. */
#pragma once

#include "profile/finding_kinds.h"
#include "store/replay.h"

struct finding {
    enum finding_kind kind;
    const char *word;
    unsigned traits;
    char *text;
};

struct findings {
    VECTOR(struct finding) all; /* the most important first */
    VECTOR(struct event) notes; /* one of each that the journals hold */
    struct map note_index;
};

struct profile;

void findings_deinit(struct findings *findings);
void findings_observe_note(struct findings *findings, const struct event *event);
void findings_finish(struct findings *findings, struct profile *profile);

/* The steps of findings_finish(). */
void findings_add(struct findings *findings, enum finding_kind kind, const char *format, ...)
    PRINTF_LIKE(3);
bool findings_have_note(const struct findings *findings, enum note_code code);
void findings_explain_notes(struct findings *findings, const struct profile *profile);

static inline bool finding_concerns_leaks(const struct finding *finding)
{
    return finding->traits & FOR_LEAKS;
}

static inline bool finding_concerns_cuda(const struct finding *finding)
{
    return finding->traits & FOR_CUDA;
}

/* To be freed. */
char *finding_perf_refused(int error, const char *cause);
