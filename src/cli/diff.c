#include "views/diff.h"

#include "base/message.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/reading.h"

struct diff_settings {
    struct reading reading;
    double most_percent; /* --fail-over; negative if not given */
    struct comparison comparison;
    char **paths;
    const char *page_path; /* --html, or NULL */
    struct export_request page;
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

static const char *set_html(void *settings, const char *value)
{
    ((struct diff_settings *)settings)->page_path = value;
    return NULL;
}

static const char *set_source(void *settings, const char *value)
{
    return reading_set_sources(&((struct diff_settings *)settings)->page, value);
}

static int write_page(struct diff_settings *settings, struct profile *profile)
{
    struct error error;
    struct output output;
    settings->page.profile = profile;
    settings->page.comparison = &settings->comparison;
    if (output_open(&output, settings->page_path, profile->recording, &error) &&
        output_close(&output, export_html(&settings->page, output.file, &error), &error))
        return 0;
    message_error(&error);
    return STATUS_USAGE;
}

static int add_new(struct profile *profile, void *context)
{
    struct diff_settings *settings = context;
    comparison_add(&settings->comparison, SIDE_NEW, profile);
    comparison_finish(&settings->comparison, settings->most_percent);
    return settings->page_path ? write_page(settings, profile) : 0;
}

static int read_new(struct diff_settings *settings)
{
    return reading_show(settings->paths[SIDE_NEW], &settings->reading, add_new, settings);
}

/* Only the page needs both profiles in memory at once. */
static int add_old(struct profile *profile, void *context)
{
    struct diff_settings *settings = context;
    comparison_add(&settings->comparison, SIDE_OLD, profile);
    settings->page.baseline = profile;
    return settings->page_path ? read_new(settings) : 0;
}

static int compare(struct diff_settings *settings)
{
    int status = reading_show(settings->paths[SIDE_OLD], &settings->reading, add_old, settings);
    if (!status && !settings->page_path)
        status = read_new(settings);
    if (status)
        return status;
    struct page page = page_for(stdout);
    if (settings->reading.json)
        view_diff_json(&settings->comparison, stdout);
    else
        view_diff_text(&page, &settings->comparison);
    return settings->comparison.fails ? STATUS_FOUND : 0;
}

static int run(const struct command *command, char **arguments)
{
    struct diff_settings settings = {.most_percent = -1};
    int status;
    char **paths = reading_parse_several(command, arguments, 2, &settings.reading, &status);
    settings.paths = paths;
    if (paths && settings.page.sources && !settings.page_path)
        status = options_complain(command, "--source needs --html");
    else if (paths && settings.page_path &&
             (reading_would_lose(paths[SIDE_OLD], settings.page_path) ||
              reading_would_lose(paths[SIDE_NEW], settings.page_path)))
        status = options_complain(command, "--html would overwrite a recording");
    else if (paths)
        status = compare(&settings);
    comparison_deinit(&settings.comparison);
    reading_deinit(&settings.reading);
    return status;
}

static const struct option_spec options[] = {
    OPTION_JSON,
    {0, "fail-over", "PERCENT",
     "exit with 1 if CPU time, GPU time, waiting or leaks grew beyond the noise, and by more than "
     "this "
     "much of their old total; for waiting, of the old wall time",
     set_fail_over},
    {0, "html", "FILE", "also write a web page, with a flame graph of what changed", set_html},
    {0, "source", "DIR",
     "for --html: also look here for source files; or off, to put none in the page", set_source},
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
                "  stackfall diff --html diff.html app.sfall.old app.sfall\n"
                "  stackfall diff --fail-over 5 main.sfall branch.sfall\n",
    .options = {options, filter_options, symbol_options},
    .run = run,
};
