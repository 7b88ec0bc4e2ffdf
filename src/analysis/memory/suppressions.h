/* Rules that hide known leaks, in LeakSanitizer's form: a line `leak:PATTERN` for each. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define SUPPRESSIONS_MOST_MEGABYTES 1

struct suppression {
    char *pattern;
    bool for_misuse; /* `misuse:PATTERN` */
};

typedef VECTOR(struct suppression) suppression_list;

/* Appends a file's rules. */
bool suppressions_read(suppression_list *rules, const char *path, struct error *error);
void suppressions_deinit(suppression_list *rules);

/* A pattern matches any part of a text. `*` is any run of characters, and `^` and `$` tie it to the
 * start and the end. NULL and "" match nothing. */
bool suppression_matches(const struct suppression *rule, const char *text);
