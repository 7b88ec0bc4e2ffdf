#pragma once

#include "cli/reading.h"

struct sealing_outcome {
    bool opened;
    bool failed;
    size_t programs; /* journals of programs, as opposed to launchers */
    size_t live;
};

/* Seals what it can of a recording, and tells the user about what it could not. */
struct sealing_outcome sealing_run(const char *path, const struct reading *reading);

/* A profile_consumer for commands that print no report. It prints only the urgent notes, which say
 * what went wrong with the recording. */
int sealing_warn(struct profile *profile, void *unused);
