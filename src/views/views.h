/* The ways to show a profile. Write errors are left in the stream's error flag. */
#pragma once

#include "analysis/profile.h"

#include <stdio.h>

/* `after_launch` leaves out what the launcher has just said itself. */
void view_text(struct profile *profile, FILE *out, bool after_launch);
void view_json(struct profile *profile, FILE *out);

void view_leaks_text(struct profile *profile, FILE *out);
void view_leaks_json(struct profile *profile, FILE *out);

/* What nvprof would not have told: where the program died, and what the tables lack. */
void view_nvprof_epilogue(struct profile *profile, FILE *out, bool with_endings);
