#include "views/diff.h"

#include "cli/commands.h"
#include "cli/reading.h"

struct diff_settings {
    struct reading reading;
    double most_percent; /* --fail-over; negative if not given */
    struct comparison comparison;
    enum side side;
};

static const char *set_fail_over(void *settings, const char *value)
{
    char *end;
    size_t digits = strspn(value, "0123456789.");
    ((struct diff_settings *)settings)->most_percent = strtod(value, &end);
    return digits && end == value + digits && (!*end || strcmp(end, "%") == 0)
               ? NULL
               : "a percentage, such as 5 or 2.5";
}

static int add_side(struct profile *profile, void *context)
{
    struct diff_settings *settings = context;
    comparison_add(&settings->comparison, settings->side, profile);
    return 0;
}

static int run(const struct command *command, char **arguments)
{
    struct diff_settings settings = {.most_percent = -1};
    int status;
    char **paths = reading_parse_several(command, arguments, 2, &settings.reading, &status);
    for (; paths && !status && settings.side <= SIDE_NEW; settings.side++)
        status = reading_show(paths[settings.side], &settings.reading, add_side, &settings);
    if (paths && !status) {
        comparison_finish(&settings.comparison, settings.most_percent);
        (settings.reading.json ? view_diff_json : view_diff_text)(&settings.comparison, stdout);
        status = settings.comparison.fails ? STATUS_FOUND : 0;
    }
    comparison_deinit(&settings.comparison);
    reading_deinit(&settings.reading);
    return status;
}

static const struct option_spec options[] = {
    OPTION_JSON,
    {0, "fail-over", "PERCENT",
     "exit with 1 if CPU time, GPU time or leaks grew beyond the noise, and by more than this "
     "much of their old total",
     set_fail_over},
    {0},
};

const struct command command_diff = {
    .name = "diff",
    .summary = "show what got slower or leaks more between two recordings",
    .operands = "OLD NEW",
    .description = "Compares two recordings of the same work, by function, kernel and leak. A "
                   "difference that sampling alone could have made is called noise. Filters apply "
                   "to both.",
    .examples = "  stackfall diff app.sfall.old app.sfall\n"
                "  stackfall diff --fail-over 5 main.sfall branch.sfall\n",
    .options = {options, filter_options, symbol_options},
    .run = run,
};
