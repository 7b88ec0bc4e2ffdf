/* Recordings in other tools' formats. Write errors are left in the stream's error flag. */
#pragma once

#include "analysis/diff/comparison.h"
#include "analysis/roots.h"

#include <stdio.h>

struct export_request {
    struct profile *profile;
    enum metric_id metric;
    const char *sources; /* a further directory to look for source files in, or NULL */
    bool without_sources;
    enum root_kind roots;
    /* For a page that compares: the old profile, and the result. Otherwise NULL. */
    struct profile *baseline;
    struct comparison *comparison;
};

/* Fails if the recording cannot be read again, or a temporary file cannot be written. */
typedef bool exporter(const struct export_request *request, FILE *out, struct error *error);

exporter export_folded;
exporter export_svg;
exporter export_pprof;
exporter export_chrome;
exporter export_speedscope;
exporter export_html;
exporter export_sqlite;
exporter export_nvvp;
exporter export_junit;
