/* The file that a command writes. One that is there stays as it is until the new one is whole. */
#pragma once

#include "base/error.h"
#include "store/recording.h"

#include <stdio.h>

struct output {
    FILE *file;
    const char *path; /* NULL for standard output */
    char *draft;      /* where it is being written, if that is elsewhere */
};

/* The file is no more readable than `source`. Only success needs output_close(). */
bool output_open(struct output *output, const char *path, const struct recording *source,
                 struct error *error);

/* Does the same for standard output, if the shell has just made a file for it. */
void output_protect_stdout(const struct recording *source);

/* Returns whether it `is_whole` and has been written. It sets the error only for the latter. */
bool output_close(struct output *output, bool is_whole, struct error *error);
