/* The parts of `stackfall nvprof`. */
#pragma once

#include "cli/options.h"
#include "nvprof/nvprof.h"
#include "record/launch/launch.h"

enum nvprof_status {
    NVPROF_NO_PROGRAM = 3,
    NVPROF_BAD_OPTION = 5,
    NVPROF_PROGRAM_FAILED = 9,
    NVPROF_NOT_FOUND = 13,
    NVPROF_SIGNALLED = 15,
    NVPROF_IMPORT_FAILED = 20,
};

struct nvprof_settings {
    struct nvprof_style style;
    struct cuda_choices cuda;
    bool summary;
    bool without_gpu;
    bool without_runtime;
    bool without_driver;
    bool children;
    bool force;
    bool quiet;
    bool version;
    const char *log; /* a pattern, like the next; or NULL */
    const char *output;
    const char *process_name; /* patterns too */
    const char *context_name;
    const char *stream_name;
    const char *input;
};

extern const struct option_spec nvprof_options[];
extern const struct option_spec nvprof_idle_options[];

/* What to use in place of one of nvprof's options that is not supported; or NULL. */
const char *nvprof_alternative(const char *option);

/* Replaces %p, %h, %q{VARIABLE} and %%. Returns the name, to be freed; or NULL if it is malformed.
 */
char *nvprof_expand(const char *pattern, uint32_t pid);

/* The same with %i for `id`. */
char *nvprof_expand_with_id(const char *pattern, uint32_t pid, uint32_t id);
bool nvprof_varies_by_process(const char *pattern);
