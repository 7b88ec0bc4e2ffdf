/* What a reader must know before trusting the tables: what is missing, why, and what to do. */
#pragma once

#include "store/replay.h"

struct finding {
    const char *kind; /* a fixed word, for scripts */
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
void findings_finish(struct findings *findings, const struct profile *profile);

/* False for those that are only about CPU samples or GPU times. */
bool finding_concerns_leaks(const struct finding *finding);

/* Whether it tells of something that is missing from CUDA's events against the user's will. */
bool finding_concerns_cuda(const struct finding *finding);

/* To be freed. */
char *finding_perf_refused(int error, const char *cause);

#define FINDING_MISPLACED_OPTION "misplaced-option"
#define FINDING_NOT_LOADABLE "not-loadable"
#define FINDING_SAMPLER "sampler"
#define FINDING_TIMEOUT "timeout"
