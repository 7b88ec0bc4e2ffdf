#include "base/message.h"
#include "base/text_stream.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "views/text/commands.h"
#include "views/views.h"

struct report_settings {
    struct reading reading;
    struct report_style style;
    const char *function;
    const char *sources;
};

static const char *set_all(void *settings, const char *value)
{
    (void)value;
    ((struct report_settings *)settings)->style.has_all = true;
    return NULL;
}

static const char *set_function(void *settings, const char *value)
{
    ((struct report_settings *)settings)->function = value;
    return *value ? NULL : "a function's name";
}

static const char *set_source(void *settings, const char *value)
{
    return reading_set_directory(&((struct report_settings *)settings)->sources, value);
}

static int show(struct profile *profile, void *context)
{
    const struct report_settings *settings = context;
    struct error error;
    if (settings->reading.json) {
        view_json(profile, stdout);
    } else if (!settings->function) {
        view_text(profile, stdout, &settings->style);
    } else if (!view_function(profile, stdout, settings->function, settings->sources, &error)) {
        message_error(&error);
        return STATUS_USAGE;
    }
    return 0;
}

/* The suggested commands get the same recording and filters. The caller frees the result. */
static char *join_operands(char **arguments)
{
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    for (const char *separator = ""; *arguments; arguments++) {
        if (strcmp(*arguments, "--all") == 0)
            continue;
        AUTO_FREE char *word = command_quote(*arguments);
        fprintf(out, "%s%s", separator, word);
        separator = " ";
    }
    return text_stream_close(&stream);
}

static int run(const struct command *command, char **arguments)
{
    AUTO_FREE char *operands = join_operands(arguments);
    struct report_settings settings = {.style.operands = operands};
    int status;
    const char *path = reading_parse(command, arguments, &settings.reading, &status);
    if (path && settings.function && (settings.reading.json || settings.style.has_all))
        status = options_complain(command, "--function does not go with --%s",
                                  settings.reading.json ? "json" : "all");
    else if (path && settings.sources && !settings.function)
        status = options_complain(command, "--source needs --function");
    else if (path)
        status = reading_show(path, &settings.reading, show, &settings);
    reading_deinit(&settings.reading);
    return status;
}

static const struct option_spec options[] = {
    {0, "all", NULL, "print every section, at length", set_all},
    {0, "function", "NAME", "print its callers, its callees, and its source with each line's cost",
     set_function},
    {0, "source", "DIR", "for --function: also look here for source files", set_source},
    OPTION_JSON,
    {0},
};

const struct command command_report = {
    .name = "report",
    .summary = "show how a recorded program ended, and where its time went",
    .operands = "REC",
    .description = "Shows on one screen how the program ended, where its time went, and the "
                   "findings that cost the most. The recording may be unsealed, or still growing.",
    .examples = "  stackfall report app.sfall\n"
                "  stackfall report --function parse app.sfall\n"
                "  stackfall report --all --thread worker --from 2 --to 3.5 app.sfall\n"
                "  stackfall report --json app.sfall | jq .cpu.seconds\n",
    .options = {options, filter_options, symbol_options},
    .run = run,
};
