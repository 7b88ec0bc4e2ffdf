#include "base/message.h"
#include "base/temporary.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "views/nvvp.h"
#include "views/views.h"

#include <errno.h>
#include <unistd.h>

enum weight {
    WEIGHT_CPU,
    WEIGHT_GPU,
    WEIGHT_ALLOCATED,
    WEIGHT_LEAKED,
    WEIGHTS
};

static const struct format {
    const char *name;
    void (*write[WEIGHTS])(struct profile *profile, FILE *out); /* NULL if it has no such weight */
    bool is_about_leaks;
    /* In place of `write`, for a binary format that is built in a temporary file. */
    FILE *(*build)(struct profile *profile, struct error *error);
} formats[] = {
    {"folded", {view_folded, view_folded_gpu, view_folded_allocated, view_folded_leaked}},
    {"junit", {view_junit}, true},
    {"nvvp", .build = view_nvvp},
};

struct export_settings {
    struct reading reading;
    const struct format *format;
    enum weight weight;
    const char *output;
};

static const char *set_format(void *settings, const char *value)
{
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        if (strcmp(format->name, value) == 0) {
            ((struct export_settings *)settings)->format = format;
            return NULL;
        }
    }
    return "folded, junit or nvvp";
}

static const char *set_weight(void *settings, const char *value)
{
    static const char *const names[WEIGHTS] = {"cpu", "gpu", "alloc", "leak"};
    for (enum weight weight = 0; weight < WEIGHTS; weight++) {
        if (strcmp(names[weight], value) == 0) {
            ((struct export_settings *)settings)->weight = weight;
            return NULL;
        }
    }
    return "cpu, gpu, alloc or leak";
}

static const char *set_lines(void *settings, const char *value)
{
    (void)value;
    ((struct export_settings *)settings)->reading.filter.names_lines = true;
    return NULL;
}

static const char *set_output(void *settings, const char *value)
{
    ((struct export_settings *)settings)->output = strcmp(value, "-") == 0 ? NULL : value;
    return NULL;
}

static bool is_relevant(const struct format *format, const struct finding *finding)
{
    if (format->build)
        return finding_concerns_cuda(finding);
    return !format->is_about_leaks || finding_concerns_leaks(finding);
}

static int write_export(struct profile *profile, void *context)
{
    const struct export_settings *settings = context;
    const struct format *format = settings->format;
    VECTOR_EACH(finding, &profile->findings.all)
        if (is_relevant(format, finding))
            message("%s", finding->text);
    if (settings->weight == WEIGHT_GPU && !profile->gpu.activities.total_ns)
        message("the export is empty: the recording has no timed GPU activity");
    if (settings->weight >= WEIGHT_ALLOCATED && !profile->ledger.verdicts.turnover.count)
        message("the export is empty: the recording has no allocations; record with --heap");
    if (format->build && filter_splits_processes(profile->filter) && !profile->gpu.api.rows.count)
        message("no CUDA call passes the filters");
    struct error error;
    FILE *built = format->build ? format->build(profile, &error) : NULL;
    if (format->build && !built) {
        message_error(&error);
        return STATUS_USAGE;
    }
    FILE *out = settings->output ? fopen(settings->output, "we") : stdout;
    if (out) {
        if (built)
            temporary_pour(built, out);
        else
            format->write[settings->weight](profile, out);
        bool failed = ferror(out);
        if (out == stdout || (fclose(out) == 0 && !failed))
            return 0;
    }
    message("cannot write %s: %s", settings->output, strerror(errno));
    return STATUS_USAGE;
}

static int run(const struct command *command, char **arguments)
{
    struct export_settings settings = {0};
    int status;
    const char *path = reading_parse(command, arguments, &settings.reading, &status);
    if (path && !settings.format)
        status = options_complain(command, "export needs a format, such as --format folded");
    else if (path && settings.output && reading_would_lose(path, settings.output))
        status = options_complain(command, "-o would overwrite %s itself", path);
    else if (path && settings.format->build && !settings.output && isatty(STDOUT_FILENO))
        status = options_complain(command, "--format %s is binary; name a file with -o",
                                  settings.format->name);
    else if (path && settings.weight && !settings.format->write[settings.weight])
        status = options_complain(command, "--format %s takes no --weight", settings.format->name);
    else if (path && settings.reading.filter.names_lines && !settings.format->write[WEIGHT_GPU])
        status = options_complain(command, "--format %s takes no --lines", settings.format->name);
    else if (path)
        status = reading_show(path, &settings.reading, write_export, &settings);
    reading_deinit(&settings.reading);
    return status;
}

static const struct option_spec options[] = {
    {0, "format", "FORMAT",
     "folded: a line for each stack, for flame graphs; junit: a test report of leaks, for CI; "
     "nvvp: one process's CUDA events, as nvprof writes them",
     set_format},
    {0, "weight", "WEIGHT",
     "cpu: count in sampling periods (the default); gpu: in microseconds of device time, under the "
     "stacks that launched it; alloc: in bytes allocated; leak: in bytes never freed",
     set_weight},
    {0, "lines", NULL, "name each frame with its file and line", set_lines},
    {'o', "output", "FILE", "write here instead of to standard output", set_output},
    {0},
};

const struct command command_export = {
    .name = "export",
    .summary = "write a recording in another tool's format",
    .operands = "REC",
    .description = "Writes a recording in another tool's format. Notes about what it lacks go to "
                   "standard error.",
    .examples = "  stackfall export --format folded app.sfall | flamegraph.pl > app.svg\n"
                "  stackfall export --format folded --pid 4242 -o worker.folded app.sfall\n"
                "  stackfall export --format junit -o leaks.xml mvn.sfall\n",
    .options = {options, filter_options, symbol_options},
    .run = run,
};
