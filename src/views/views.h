/* The ways to show a profile. Write errors are left in the stream's error flag. */
#pragma once

#include "analysis/profile.h"

#include <stdio.h>

struct report_style {
    /* The recording and its filters, as words for a shell, to complete the suggested commands. If
     * it is NULL, none are suggested. */
    const char *operands;
    bool has_all;      /* every section, instead of one screen */
    bool after_launch; /* omit the notes that the launcher has already printed */
};

void view_text(struct profile *profile, FILE *out, const struct report_style *style);
void view_json(struct profile *profile, FILE *out);

/* Fails if no function matches `name`. `sources` is a further directory to search, or NULL. */
bool view_function(struct profile *profile, FILE *out, const char *name, const char *sources,
                   struct error *error);

void view_stacks_text(struct profile *profile, FILE *out);
void view_stacks_json(struct profile *profile, FILE *out);

void view_leaks_text(struct profile *profile, FILE *out);
void view_leaks_json(struct profile *profile, FILE *out);

/* Follows nvprof's tables with what nvprof omits: where the program died, and the CUDA notes. */
void view_nvprof_epilogue(struct profile *profile, FILE *out, bool with_endings);
