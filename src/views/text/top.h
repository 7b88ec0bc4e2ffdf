/* One screen of `stackfall top`. */
#pragma once

#include "analysis/watch.h"
#include "views/terminal/page.h"

struct top_style {
    size_t lines;
    bool shows_all; /* the whole recording, rather than the last few seconds */
};

void view_top(const struct page *page, struct watch *watch, const struct top_style *style);
