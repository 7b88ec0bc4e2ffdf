/* The ways to show a profile. Write errors are left in the stream's error flag. */
#pragma once

#include "analysis/profile.h"

#include <stdio.h>

/* `after_launch` omits the notes that the launcher has already printed. */
void view_text(struct profile *profile, FILE *out, bool after_launch);
void view_json(struct profile *profile, FILE *out);

void view_leaks_text(struct profile *profile, FILE *out);
void view_leaks_json(struct profile *profile, FILE *out);

/* Follows nvprof's tables with what nvprof omits: where the program died, and the CUDA notes. */
void view_nvprof_epilogue(struct profile *profile, FILE *out, bool with_endings);
