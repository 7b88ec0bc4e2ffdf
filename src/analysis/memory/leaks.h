/* Weighs what the ledger found, once the processes' endings and the frames' names are known. */
#pragma once

#include "analysis/memory/verdicts.h"

struct profile;

/* Applies the filter's suppressions, gives each leak its severity, and ranks everything. */
void leaks_judge(struct profile *profile);
void leaks_suppress(struct profile *profile); /* the first of those steps */

/* How many findings fail a build: leaks of that severity, and misuse. */
size_t leaks_failing(const struct verdicts *verdicts);

/* Why finding no leak would not show that there is none; or NULL. To be freed. */
char *leaks_coverage_gap(const struct profile *profile);

/* The sum of the leaks of one severity, with the bytes that they keep alive. */
struct share leaks_total(const struct verdicts *verdicts, enum severity severity,
                         enum resource resource);

/* The test to look at for a shortage. */
struct suspect {
    uint32_t test;      /* 0 if no test, nor a class's set-up, is to blame */
    bool several_cases; /* of that test, and `test` is the worst */
    uint32_t stack;     /* that made the most */
    uint64_t bytes;     /* that it held then, and never freed */
};

struct suspect leaks_culprit(const struct profile *profile, const struct shortage *shortage);
