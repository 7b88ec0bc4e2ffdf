/* Shows a finished comparison. */
#pragma once

#include "analysis/diff/comparison.h"

#include <stdio.h>

void view_diff_text(const struct comparison *comparison, FILE *out);
void view_diff_json(const struct comparison *comparison, FILE *out);
