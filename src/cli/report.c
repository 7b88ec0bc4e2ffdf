#include "cli/commands.h"
#include "cli/reading.h"
#include "views/views.h"

static int show(struct profile *profile, void *settings)
{
    if (((struct reading *)settings)->json)
        view_json(profile, stdout);
    else
        view_text(profile, stdout, false);
    return 0;
}

static int run(const struct command *command, char **arguments)
{
    struct reading settings = {0};
    int status;
    const char *path = reading_parse(command, arguments, &settings, &status);
    if (path)
        status = reading_show(path, &settings, show, &settings);
    reading_deinit(&settings);
    return status;
}

static const struct option_spec options[] = {
    OPTION_JSON,
    {0},
};

const struct command command_report = {
    .name = "report",
    .summary = "show how a recorded program ended, and where its time went",
    .operands = "REC",
    .description = "Shows how the program ended, its worst leaks, its GPU tables, its hot "
                   "functions and its call "
                   "tree. The recording may be unsealed, or still growing.",
    .examples = "  stackfall report app.sfall\n"
                "  stackfall report --thread worker --from 2 --to 3.5 app.sfall\n"
                "  stackfall report --json app.sfall | jq .cpu.seconds\n",
    .options = {options, filter_options, symbol_options},
    .run = run,
};
