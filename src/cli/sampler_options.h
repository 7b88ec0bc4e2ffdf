/* The options of `run` and `record` that say what to sample, and how. Most are spelt as in perf. */
#pragma once

#include "cli/options.h"
#include "record/launch/launch.h"

struct record_settings {
    struct launch launch;
    const char *job;
    bool force;
    bool sampler_off;
    bool has_all;
};

extern const struct option_spec sampler_options[];

/* Returns a message if the sampler options conflict, or NULL. */
const char *sampler_options_conflict(const struct record_settings *settings);

/* Fills in the launch's defaults and derived values, once all options are parsed. */
void sampler_options_settle(struct record_settings *settings);
