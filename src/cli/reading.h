/* The options and helpers shared by the commands that read a recording. */
#pragma once

#include "cli/options.h"
#include "views/export/exports.h"

/* Must be the first member of the command's settings, since option handlers cast to it. */
struct reading {
    struct filter filter;
    struct symbol_paths paths;
    VECTOR(const char *) suppression_files;
    const char *launcher; /* as for recording_open() */
    bool json;
};

void reading_deinit(struct reading *reading);

const char *reading_set_json(void *settings, const char *value);
#define OPTION_JSON                                                        \
    {                                                                      \
        0, "json", NULL, "print everything, for scripts", reading_set_json \
    }

/* For an option whose value is a directory. Returns like `apply`. */
const char *reading_set_directory(const char **setting, const char *value);

/* For the --source option of a web page. */
const char *reading_set_sources(struct export_request *request, const char *value);

extern const struct option_spec filter_options[];
extern const struct option_spec symbol_options[];

/* Shows a profile, and returns the exit status. */
typedef int profile_consumer(struct profile *profile, void *context);

/* Reads a recording and passes its profile to `consume`. Returns the exit status. */
int reading_show(const char *path, const struct reading *reading, profile_consumer *consume,
                 void *context);

/* Parses the arguments of a command that takes one recording. Returns its path; or NULL if the
 * command should end now, with `*status`. */
const char *reading_parse(const struct command *command, char **arguments, struct reading *reading,
                          int *status);

/* Like reading_parse(), for `count` recordings (1 or 2). Returns their paths. */
char **reading_parse_several(const struct command *command, char **arguments, size_t count,
                             struct reading *reading, int *status);

/* Whether writing to `output` would destroy the recording at `path`, or part of it. */
bool reading_would_lose(const char *path, const char *output);

/* Opens a recording or an nvprof file. Call recording_close() only after success. */
bool reading_open(struct recording *recording, const char *path, const struct reading *reading,
                  struct error *error);
