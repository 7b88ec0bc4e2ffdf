#include "cli/commands.h"
#include "cli/sealing.h"

static int run(const struct command *command, char **arguments)
{
    struct reading reading = {.filter.without_ledger = true};
    int status;
    const char *path = reading_parse(command, arguments, &reading, &status);
    if (!path)
        return status;
    return sealing_run(path, &reading).failed ? STATUS_USAGE
                                              : reading_show(path, &reading, sealing_warn, NULL);
}

const struct command command_seal = {
    .name = "seal",
    .summary = "compress a recording and store its names",
    .operands = "REC",
    .description = "Compresses a recording and stores the names that it needs, so that it opens on "
                   "another machine and after a rebuild. `record` does this itself; use `seal` for "
                   "what outlived it, or after recording without it. Journals of running processes "
                   "are left for later.",
    .examples = "  stackfall seal daemon.sfall\n",
    .options = {symbol_options},
    .run = run,
};
