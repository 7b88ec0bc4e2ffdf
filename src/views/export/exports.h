/* Recordings in other tools' formats. Write errors are left in the stream's error flag. */
#pragma once

#include "analysis/profile.h"

#include <stdio.h>

struct export_request {
    struct profile *profile;
    enum metric_id metric;
    const char *sources; /* a further directory to look for source files in, or NULL */
    bool without_sources;
};

/* Fails if the recording cannot be read again, or a temporary file cannot be written. */
typedef bool exporter(const struct export_request *request, FILE *out, struct error *error);

exporter export_folded;
exporter export_pprof;
exporter export_chrome;
exporter export_speedscope;
exporter export_html;
exporter export_sqlite;
exporter export_nvvp;
exporter export_junit;
