#pragma once

#include "cli/options.h"

extern const struct command command_run;
extern const struct command command_record;
extern const struct command command_report;
extern const struct command command_leaks;
extern const struct command command_export;
extern const struct command command_top;
extern const struct command command_stacks;
extern const struct command command_diff;
extern const struct command command_seal;
extern const struct command command_doctor;
extern const struct command command_nvprof;
