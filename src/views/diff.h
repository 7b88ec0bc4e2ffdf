/* A comparison of two profiles, as text or JSON. */
#pragma once

#include "analysis/diff/comparison.h"
#include "views/terminal/page.h"

void view_diff_text(const struct page *page, struct comparison *comparison);
void view_diff_json(const struct comparison *comparison, FILE *out);
