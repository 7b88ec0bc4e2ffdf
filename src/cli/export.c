#include "base/message.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "views/export/exports.h"

#include <unistd.h>

#define METRIC_NAME(id, name, ...) " " name
#define METRIC_HELP(id, name, help, ...) " " name ": " help "."

static const struct format {
    const char *name;
    exporter *write;
    bool has_weight; /* holds stacks weighted by one metric */
    bool has_roots;
    bool is_binary;
    bool (*is_relevant)(const struct note *note); /* NULL: print every note */
} formats[] = {
    {"html", export_html, .has_roots = true},
    {"svg", export_svg, .has_weight = true, .has_roots = true},
    {"chrome", export_chrome},
    {"pprof", export_pprof, .has_weight = true, .has_roots = true, .is_binary = true},
    {"speedscope", export_speedscope, .has_weight = true},
    {"folded", export_folded, .has_weight = true, .has_roots = true},
    {"sqlite", export_sqlite, .is_binary = true},
    {"junit", export_junit, .is_relevant = note_concerns_leaks},
    {"nvvp", export_nvvp, .is_binary = true, .is_relevant = note_concerns_cuda},
};

struct export_settings {
    struct reading reading;
    const struct format *format;
    struct export_request request;
    const char *output;
    bool has_roots; /* --by was given */
};

static const char *set_format(void *settings, const char *value)
{
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        if (strcmp(format->name, value) == 0) {
            ((struct export_settings *)settings)->format = format;
            return NULL;
        }
    }
    return "html, svg, chrome, pprof, speedscope, folded, sqlite, junit or nvvp";
}

static const char *set_source(void *settings, const char *value)
{
    return reading_set_sources(&((struct export_settings *)settings)->request, value);
}

static const char *set_weight(void *settings, const char *value)
{
    METRICS_EACH(metric) {
        if (strcmp(metrics[metric].name, value) == 0) {
            ((struct export_settings *)settings)->request.metric = metric;
            return NULL;
        }
    }
    return "one of these:" METRIC_ROWS(METRIC_NAME);
}

static const char *set_roots(void *settings, const char *value)
{
    for (enum root_kind kind = 0; kind < ROOT_KINDS; kind++) {
        if (strcmp(root_kind_name(kind), value) == 0) {
            ((struct export_settings *)settings)->request.roots = kind;
            ((struct export_settings *)settings)->has_roots = true;
            return NULL;
        }
    }
    return "program, process, thread or none";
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

static void warn(const struct profile *profile, const struct format *format, enum metric_id metric)
{
    VECTOR_EACH(note, &profile->notes.all)
        if (!format->is_relevant || format->is_relevant(note))
            message("%s", note->text);
    if (metrics[metric].if_empty && !costs_are_recorded(profile, metric))
        message("the export is empty: the recording has %s", metrics[metric].if_empty);
    if (format->write == export_nvvp && filter_splits_processes(profile->filter) &&
        !profile->gpu.api.rows.count)
        message("no CUDA call passes the filters");
}

static int write_export(struct profile *profile, void *context)
{
    struct export_settings *settings = context;
    settings->request.profile = profile;
    if (!settings->has_roots && profile_is_whole_system(profile))
        settings->request.roots = ROOT_PROGRAM;
    warn(profile, settings->format, settings->request.metric);
    struct error error;
    struct output output;
    if (output_open(&output, settings->output, profile->recording, &error) &&
        output_close(&output, settings->format->write(&settings->request, output.file, &error),
                     &error))
        return 0;
    message_error(&error);
    return STATUS_USAGE;
}

static int run(const struct command *command, char **arguments)
{
    struct export_settings settings = {0};
    int status;
    const char *path = reading_parse(command, arguments, &settings.reading, &status);
    if (path && !settings.format)
        status = options_complain(command, "export needs a format, such as --format html");
    else if (path && settings.output && reading_would_lose(path, settings.output))
        status = options_complain(command, "-o would overwrite %s itself", path);
    else if (path && settings.format->is_binary && !settings.output && isatty(STDOUT_FILENO))
        status = options_complain(command, "--format %s is binary; name a file with -o",
                                  settings.format->name);
    else if (path && settings.request.metric && !settings.format->has_weight)
        status = options_complain(command, "--format %s takes no --weight", settings.format->name);
    else if (path && settings.reading.filter.names_lines && !settings.format->has_weight)
        status = options_complain(command, "--format %s takes no --lines", settings.format->name);
    else if (path && settings.has_roots && !settings.format->has_roots)
        status = options_complain(command, "--format %s takes no --by", settings.format->name);
    else if (path && settings.request.sources && settings.format->write != export_html)
        status = options_complain(command, "--format %s takes no --source", settings.format->name);
    else if (path)
        status = reading_show(path, &settings.reading, write_export, &settings);
    reading_deinit(&settings.reading);
    return status;
}

static const struct option_spec options[] = {
    {0, "format", "FORMAT",
     "html: one page with all of it; svg: a flame graph; chrome: a timeline for Perfetto; pprof; "
     "speedscope; folded: a "
     "line for each stack; sqlite: every event as a row; junit: a test report of leaks, for CI; "
     "nvvp: one process's CUDA events, as nvprof writes them",
     set_format, "html svg chrome pprof speedscope folded sqlite junit nvvp"},
    {0, "weight", "WEIGHT", "for svg, pprof, speedscope and folded." METRIC_ROWS(METRIC_HELP),
     set_weight, &METRIC_ROWS(METRIC_NAME)[1]},
    {0, "by", "ROOT",
     "for html, svg, pprof and folded: start each stack with its program, process or thread; or "
     "none. The default is program for a whole system, and otherwise none",
     set_roots, "program process thread none"},
    {0, "source", "DIR",
     "for html: also look here for source files; or off, to put none in the page", set_source},
    {0, "lines", NULL, "name each frame with its file and line", set_lines},
    {'o', "output", "FILE", "write here instead of to standard output", set_output},
    {0},
};

const struct command command_export = {
    .name = "export",
    .summary = "write a recording as a web page, or in another tool's format",
    .operands = "REC",
    .description = "Writes a recording as a web page, or in another tool's format. Notes about "
                   "what it lacks go to "
                   "standard error.",
    .examples = "  stackfall export --format html -o app.html app.sfall\n"
                "  stackfall export --format pprof --weight alloc -o heap.pb.gz app.sfall\n"
                "  stackfall export --format svg --by thread -o app.svg app.sfall\n"
                "  stackfall export --format junit -o leaks.xml mvn.sfall\n",
    .options = {options, filter_options, symbol_options},
    .run = run,
};
